/* What could make a Redis lose a lock. */
#pragma once

#include "lockd/redis/pool.h"

/* Changes nothing. False if it found no primary to talk to. */
bool redis_inspect(struct redis_pool *pool, const struct clock *clock, struct findings *findings);
