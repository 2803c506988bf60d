/* Finds stale locks, and warns of each in the log: once, and again whenever it has grown older by
 * the same age. */
#pragma once

#include "base/log.h"
#include "lockd/locks.h"

/* Looks from a thread of its own. Borrows `locks` and `log`. */
struct watch *watch_new(struct locks *locks, const struct log *log, int64_t stale_age_ms);
void watch_free(struct watch *watch);
