#include "proxy_counts.h"

#define AS_NAME(id, name) name,
const char *const proxy_outcome_names[PROXY_OUTCOME_COUNT] = {PROXY_OUTCOMES(AS_NAME)};
const char *const unscored_reason_names[UNSCORED_REASON_COUNT] = {UNSCORED_REASONS(AS_NAME)};
