#include "dialect.h"

const dialect *const dialects[] = {
    &oip_dialect, &predictions_dialect, &completions_dialect, &embeddings_dialect, NULL,
};
