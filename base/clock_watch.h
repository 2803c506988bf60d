/* Notices when the wall clock jumps, by comparing it with the steady clock at each reading. Safe
 * from any thread. */
#pragma once

#include <pthread.h>

#include "base/clock.h"

enum {
    /* A smaller step is no jump, and clocks that differ by less agree. */
    CLOCK_TOLERANCE_MS = 60 * 1000,
    /* A wall clock is believed once it has run this long without a jump. */
    CLOCK_PROOF_MS = 60 * 60 * 1000,
};

/* An offset is the wall clock minus the steady one. */
struct clock_watch {
    const struct clock *clock;
    pthread_mutex_t mutex;
    int64_t offset_ms;
    int64_t since_ms;           /* The steady time at which that offset was first seen. */
    int64_t believed_offset_ms; /* The last offset that was believed, or else the first one seen. */
};

struct clock_reading {
    int64_t wall_ms;
    bool is_believed;
    int64_t behind_ms; /* How far it has jumped back, while it is not believed; otherwise 0. */
};

void clock_watch_init(struct clock_watch *watch, const struct clock *clock);
void clock_watch_release(struct clock_watch *watch);

struct clock_reading clock_watch_read(struct clock_watch *watch);
