/* Bounds how many callers without a proven credential may wait for one service. Each has a thread
 * and a connection that cannot be taken from it meanwhile. Safe from any thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum {
    WAIT_LIMIT_CALLERS = 64
};

/* Zeroed, it is empty. */
struct wait_limit {
    atomic_int taken;
};

/* False if it is full. Else wait_limit_leave must follow. */
bool wait_limit_enter(struct wait_limit *limit);
void wait_limit_leave(struct wait_limit *limit);
