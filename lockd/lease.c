#include "lockd/lease.h"

#include "base/ticker.h"

enum {
    RENEWALS_PER_TTL = 3
};

struct lease {
    struct locks *locks;
    char *name;
    char *id;
    int64_t ttl_ms;
    struct ticker *ticker;
};

static void renew(void *self)
{
    struct lease *lease = self;
    struct error ignored;

    locks_renew(lease->locks, (struct lock_key){lease->name, lease->id}, lease->ttl_ms, &ignored);
}

struct lease *lease_new(struct locks *locks, struct lock_key key, int64_t ttl_ms)
{
    struct lease *lease = mem_alloc(sizeof(*lease));

    *lease = (struct lease){locks, mem_strdup(key.name), mem_strdup(key.id), ttl_ms, NULL};
    if (ttl_ms > 0) {
        lease->ticker = ticker_new(1 + (ttl_ms - 1) / RENEWALS_PER_TTL, renew, lease);
    }
    return lease;
}

void lease_free(struct lease *lease)
{
    if (lease != NULL) {
        ticker_free(lease->ticker);
        free(lease->name);
        free(lease->id);
        free(lease);
    }
}
