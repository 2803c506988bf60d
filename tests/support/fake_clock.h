/* A clock that moves only when it is told to, or slept on. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"

struct fake_clock {
    struct clock clock;
    _Atomic int64_t now_ms;
    _Atomic int64_t jump_ms; /* How far the wall clock is ahead of `now_ms`. */
};

void fake_clock_init(struct fake_clock *fake);
