#include "lockd/retry.h"

#include "base/units.h"

struct retrying {
    struct locks *inner;
    const struct clock *clock;
    int64_t wait_ms;
};

/* One call, through all its tries. */
struct tries {
    const struct retrying *retrying;
    struct backoff backoff;
    enum status status;
};

static struct tries tries_start(const struct retrying *retrying)
{
    return (struct tries){retrying, backoff_start(retrying->clock, retrying->wait_ms), ST_OK};
}

/* Notes the outcome of a try, and pauses if another should follow. */
static bool try_again(struct tries *tries, enum status status, struct error *err)
{
    tries->status = status;
    if (status != ST_UNAVAILABLE || tries->retrying->wait_ms == 0) {
        return false;
    }
    if (backoff_pause(&tries->backoff)) {
        return true;
    }
    error_append(err, " (tried for %s)", units_duration(tries->retrying->wait_ms).text);
    return false;
}

static enum status retry_take(void *self, struct lock_key key, const char *info, int64_t ttl_ms,
                              struct lock *holder, struct error *err)
{
    struct retrying *retrying = self;
    struct tries tries = tries_start(retrying);

    while (try_again(&tries, locks_take(retrying->inner, key, info, ttl_ms, holder, err), err)) {
    }
    return tries.status;
}

static enum status retry_set_base(void *self, struct lock_key key, int64_t base, int64_t ttl_ms,
                                  struct lock *holder, struct error *err)
{
    struct retrying *retrying = self;
    struct tries tries = tries_start(retrying);

    while (
        try_again(&tries, locks_set_base(retrying->inner, key, base, ttl_ms, holder, err), err)) {
    }
    return tries.status;
}

static enum status retry_renew(void *self, struct lock_key key, int64_t ttl_ms, struct error *err)
{
    struct retrying *retrying = self;
    struct tries tries = tries_start(retrying);

    while (try_again(&tries, locks_renew(retrying->inner, key, ttl_ms, err), err)) {
    }
    return tries.status;
}

static enum status retry_release(void *self, struct lock_key key, enum lock_release when,
                                 struct error *err)
{
    struct retrying *retrying = self;
    struct tries tries = tries_start(retrying);

    while (try_again(&tries, locks_release(retrying->inner, key, when, err), err)) {
    }
    return tries.status;
}

static enum status retry_get(void *self, const char *name, struct lock *holder, struct error *err)
{
    struct retrying *retrying = self;
    struct tries tries = tries_start(retrying);

    while (try_again(&tries, locks_get(retrying->inner, name, holder, err), err)) {
    }
    return tries.status;
}

static enum status retry_list(void *self, struct lock_list *list, struct error *err)
{
    struct retrying *retrying = self;
    struct tries tries = tries_start(retrying);

    while (try_again(&tries, locks_list(retrying->inner, list, err), err)) {
    }
    return tries.status;
}

static enum status retry_ping(void *self, struct error *err)
{
    struct retrying *retrying = self;

    return locks_ping(retrying->inner, err);
}

static void retry_inspect(void *self, struct findings *findings)
{
    struct retrying *retrying = self;

    locks_inspect(retrying->inner, findings);
}

static const struct locks_driver driver = {
    .take = retry_take,
    .set_base = retry_set_base,
    .renew = retry_renew,
    .release = retry_release,
    .get = retry_get,
    .list = retry_list,
    .ping = retry_ping,
    .inspect = retry_inspect,
    .free = free,
};

struct locks *locks_retrying(struct locks *inner, const struct clock *clock, int64_t wait_ms)
{
    struct retrying *retrying = mem_alloc(sizeof(*retrying));

    *retrying = (struct retrying){inner, clock, wait_ms};
    return locks_new(&driver, retrying, locks_location(inner));
}
