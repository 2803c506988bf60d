#include "base/lobby.h"

bool lobby_enter(struct lobby *lobby)
{
    int taken = lobby->taken;

    while (taken < LOBBY_SEATS) {
        if (atomic_compare_exchange_weak(&lobby->taken, &taken, taken + 1)) {
            return true;
        }
    }
    return false;
}

void lobby_leave(struct lobby *lobby)
{
    lobby->taken--;
}
