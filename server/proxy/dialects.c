#include "dialect.h"

const dialect *const dialects[] = {
    NULL,
};
