/* Bounds how many callers without a proven credential may wait for one service. Each has a thread
 * and a connection that cannot be taken from it meanwhile. Safe from any thread. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

enum {
    LOBBY_SEATS = 64
};

/* Zeroed, it is empty. */
struct lobby {
    atomic_int taken;
};

/* False if it is full. Else lobby_leave must follow. */
bool lobby_enter(struct lobby *lobby);
void lobby_leave(struct lobby *lobby);
