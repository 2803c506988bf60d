/* Finds stale locks, and warns of each in the log: once, and again whenever it has grown older by
 * the same age. */
#pragma once

#include "base/log.h"
#include "lockd/locks.h"

/* Is told with each warning. `fact` names that warning, alike on every node. */
typedef void stale_lock_listener(void *self, const struct lock *lock, const char *fact);

/* Looks from a thread of its own. Borrows `locks` and `log`. `listen` may be NULL. */
struct watch *watch_new(struct locks *locks, const struct log *log, int64_t stale_age_ms,
                        stale_lock_listener *listen, void *self);
void watch_free(struct watch *watch);
