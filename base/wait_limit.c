#include "base/wait_limit.h"

bool wait_limit_enter(struct wait_limit *limit)
{
    int taken = limit->taken;

    while (taken < WAIT_LIMIT_CALLERS) {
        if (atomic_compare_exchange_weak(&limit->taken, &taken, taken + 1)) {
            return true;
        }
    }
    return false;
}

void wait_limit_leave(struct wait_limit *limit)
{
    limit->taken--;
}
