#include "backend/store/retry.h"

struct retrying {
    struct store *inner;
    const struct clock *clock;
    int64_t wait_ms;
};

static enum status retrying_call(void *self, const struct store_call *call, struct error *err)
{
    const struct retrying *retrying = self;
    struct backoff backoff = backoff_start(retrying->clock, retrying->wait_ms);
    enum status status = ST_OK;

    do {
        status = store_call(retrying->inner, call, err);
    } while (status == ST_UNAVAILABLE && call->verb != STORE_CREATE && backoff_pause(&backoff));
    return status;
}

struct store *store_retrying(struct store *inner, const struct clock *clock, int64_t wait_ms)
{
    static const struct store_wrapper wrapper = {retrying_call, free};
    struct retrying *retrying = mem_alloc(sizeof(*retrying));

    *retrying = (struct retrying){inner, clock, wait_ms};
    return store_wrap(inner, &wrapper, retrying);
}
