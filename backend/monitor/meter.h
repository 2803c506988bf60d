/* Drivers around a store and a lock service that time each call, and count those that fail. */
#pragma once

#include "backend/monitor/exposition.h"
#include "backend/store/store.h"
#include "lockd/locks.h"

enum metered_call {
    METERED_CREATE,
    METERED_GET,
    METERED_LIST,
    METERED_REPLACE,
    METERED_LOCK_TAKE,
    METERED_LOCK_SET_BASE,
    METERED_LOCK_RENEW,
    METERED_LOCK_RELEASE,
    METERED_LOCK_GET,
    METERED_LOCK_LIST,
    METERED_LOCK_PING,
    METERED_COUNT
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
