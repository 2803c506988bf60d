/* Drivers around a store and a lock service that time each call, and count those that fail. */
#pragma once

#include "backend/monitor/exposition.h"
#include "backend/store/store.h"
#include "lockd/locks.h"

/* Calls are numbered by `enum store_verb`, and from METERED_LOCKS on by `enum lock_verb`. */
enum {
    METERED_LOCKS = STORE_VERB_COUNT,
    METERED_COUNT = METERED_LOCKS + LOCK_VERB_COUNT
};

/* Zeroed means empty. */
struct meter {
    struct histogram durations[METERED_COUNT];
    _Atomic int64_t failures[METERED_COUNT];
};

/* Each takes over `inner`, and borrows `meter`. */
struct store *store_metered(struct store *inner, struct meter *meter);
struct locks *locks_metered(struct locks *inner, struct meter *meter);

void meter_render(const struct meter *meter, struct buf *out);
