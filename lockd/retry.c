#include "lockd/retry.h"

#include "base/units.h"

struct retrying {
    struct locks *inner;
    const struct clock *clock;
    int64_t wait_ms;
};

/* A ping asks how things are now, so it is not repeated. */
static enum status retry_call(void *self, const struct locks_call *call, struct error *err)
{
    const struct retrying *retrying = self;
    struct backoff backoff = backoff_start(retrying->clock, retrying->wait_ms);
    enum status status = ST_OK;

    do {
        status = locks_call(retrying->inner, call, err);
        if (status != ST_UNAVAILABLE || retrying->wait_ms == 0 || call->verb == LOCK_PING) {
            return status;
        }
    } while (backoff_pause(&backoff));
    error_append(err, " (tried for %s)", units_duration(retrying->wait_ms).text);
    return status;
}

static void retry_inspect(void *self, struct findings *findings)
{
    struct retrying *retrying = self;

    locks_inspect(retrying->inner, findings);
}

static const struct locks_driver driver = {retry_call, retry_inspect, free};

struct locks *locks_retrying(struct locks *inner, const struct clock *clock, int64_t wait_ms)
{
    struct retrying *retrying = mem_alloc(sizeof(*retrying));

    *retrying = (struct retrying){inner, clock, wait_ms};
    return locks_new(&driver, retrying, locks_location(inner));
}
