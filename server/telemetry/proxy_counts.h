/* What the proxy has done, for the loop alone. No label holds a caller's text. */
#ifndef SERVER_TELEMETRY_PROXY_COUNTS_H
#define SERVER_TELEMETRY_PROXY_COUNTS_H

#include <stddef.h>
#include <stdint.h>

/* How a request ended. Whoever moves the bytes counts each one once. */
#define PROXY_OUTCOMES(X)                                                                          \
    X(ANSWERED, "answered")       /* with the upstream's whole reply, whatever its status */       \
    X(UNREACHABLE, "unreachable") /* 502 */                                                        \
    X(TIMED_OUT, "timeout")       /* 504 */                                                        \
    X(CUT_OFF, "cut_off")         /* the upstream broke off in mid-reply */                        \
    X(CALLER_LEFT, "caller_left")                                                                  \
    X(REFUSED, "refused") /* by us, and never sent on */

/* Why a successful reply to a prediction was neither scored nor recorded. */
#define UNSCORED_REASONS(X)                                                                        \
    X(NO_MODEL, "no_model")                                                                        \
    X(UNREADABLE, "unreadable")                                                                    \
    X(MISMATCH, "mismatch") /* other tensors, widths or version than the model's */                \
    X(TOO_LARGE, "too_large")                                                                      \
    X(BUSY, "busy") /* --max-queue or --max-memory */                                              \
    X(DEADLINE, "deadline")                                                                        \
    X(REFUSED, "refused") /* the upstream would not give what scoring needs */

#define AS_OUTCOME(id, name) PROXY_##id,
#define AS_REASON(id, name) UNSCORED_##id,
typedef enum { PROXY_OUTCOMES(AS_OUTCOME) PROXY_OUTCOME_COUNT } proxy_outcome;
typedef enum { UNSCORED_REASONS(AS_REASON) UNSCORED_REASON_COUNT } unscored_reason;
#undef AS_OUTCOME
#undef AS_REASON

extern const char *const proxy_outcome_names[PROXY_OUTCOME_COUNT];
extern const char *const unscored_reason_names[UNSCORED_REASON_COUNT];

typedef struct {
    uint64_t requests[PROXY_OUTCOME_COUNT];
    uint64_t scored;
    uint64_t recorded; /* with no model to score them */
    uint64_t unscored[UNSCORED_REASON_COUNT];
    uint64_t resent;
    size_t with_workers; /* jobs, even those whose callers no longer wait */
} proxy_counts;

#endif
