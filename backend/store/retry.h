/* A store around another that waits out ST_UNAVAILABLE, for up to `wait_ms` a call. `create` still
 * tries once: only its caller can tell whose object it then finds. */
#pragma once

#include "backend/store/store.h"
#include "base/clock.h"

/* Borrows `inner`. */
struct store *store_retrying(struct store *inner, const struct clock *clock, int64_t wait_ms);
