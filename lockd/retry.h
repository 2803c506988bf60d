/* A driver around another that waits out ST_UNAVAILABLE, for up to `wait_ms` a call. `ping` and
 * `inspect` still try once. */
#pragma once

#include "base/clock.h"
#include "lockd/locks.h"

/* Borrows `inner`. */
struct locks *locks_retrying(struct locks *inner, const struct clock *clock, int64_t wait_ms);
