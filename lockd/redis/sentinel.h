/* Finds the primary by asking the sentinels. Safe to share between threads. */
#pragma once

#include "lockd/redis/connection.h"

struct redis_sentinels;

/* Borrows `url`, the clock, and what `login` points to. */
struct redis_sentinels *redis_sentinels_new(const struct redis_url *url,
                                            const struct redis_login *login,
                                            const struct clock *clock);
void redis_sentinels_free(struct redis_sentinels *sentinels);

/* An answer is reused for a moment only, since a primary that was failed over can go on calling
 * itself one for many seconds. While no sentinel answers, the last answer stands. */
enum status redis_sentinels_find(struct redis_sentinels *sentinels, struct redis_address *primary,
                                 struct error *err);

/* The primary has failed: the next search asks again, and takes even an older answer. */
void redis_sentinels_invalidate(struct redis_sentinels *sentinels);

/* Adds how many of them answer. */
void redis_sentinels_inspect(struct redis_sentinels *sentinels, struct findings *findings);
