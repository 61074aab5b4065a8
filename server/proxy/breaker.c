#include "breaker.h"

#include "record/keys.h"
#include "server/runtime/clock.h"

#include <limits.h>
#include <stdatomic.h>

/* Two models that fall in one slot share their rests, which costs scores but no reply. */
enum { SLOTS = 256 };
static const uint64_t rest_nanoseconds = 60ULL * 1000 * 1000 * 1000;

typedef struct {
    atomic_uint_least64_t rests_until;
    atomic_bool worked_last;
} breaker;

static breaker *breaker_of(const char *model) {
    static breaker breakers[SLOTS];
    return &breakers[key_of_text(model, NAME_MAX) % SLOTS];
}

bool breaker_allows_amending(const char *model) {
    return clock_nanoseconds() >= breaker_of(model)->rests_until;
}

void breaker_report(const char *model, bool amended, bool failed) {
    breaker *self = breaker_of(model);
    if (amended) {
        /* One failure among successes is more likely the caller's own. */
        bool worked_last = atomic_exchange(&self->worked_last, !failed);
        self->rests_until = failed && !worked_last ? clock_nanoseconds() + rest_nanoseconds : 0;
    } else if (failed) {
        self->rests_until = 0; /* the upstream fails without our additions too */
    }
}
