/* Keeps a lock with a time to live from lapsing for as long as this process works under it. */
#pragma once

#include "lockd/locks.h"

/* Renews the lock from a thread of its own, three times per `ttl_ms`. A renewal that fails is not
 * reported: the base, not the lease, is what fences a write. */
struct lease *lease_new(struct locks *locks, struct lock_key key, int64_t ttl_ms);

/* Stops renewing. The lock is the caller's to release. */
void lease_free(struct lease *lease);
