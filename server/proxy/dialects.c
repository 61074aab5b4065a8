#include "dialect.h"

extern const dialect completions_dialect, embeddings_dialect;

const dialect *const dialects[] = {
    &completions_dialect,
    &embeddings_dialect,
    NULL,
};
