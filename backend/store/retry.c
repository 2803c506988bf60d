#include "backend/store/retry.h"

struct retrying {
    struct store *inner;
    const struct clock *clock;
    int64_t wait_ms;
};

#define RETURN_RETRIED(retrying, call)                                                             \
    do {                                                                                           \
        struct backoff backoff = backoff_start((retrying)->clock, (retrying)->wait_ms);            \
        enum status status;                                                                        \
        while ((status = (call)) == ST_UNAVAILABLE && backoff_pause(&backoff)) {                   \
        }                                                                                          \
        return status;                                                                             \
    } while (0)

static enum status retrying_create(void *self, const char *key, struct span body, struct error *err)
{
    struct retrying *retrying = self;

    return store_create(retrying->inner, key, body, err);
}

static enum status retrying_get(void *self, const char *key, struct store_range range,
                                struct store_object *object, struct error *err)
{
    struct retrying *retrying = self;

    RETURN_RETRIED(retrying, store_get(retrying->inner, key, range, object, err));
}

static enum status retrying_list(void *self, const struct store_query *query,
                                 struct store_page *page, struct error *err)
{
    struct retrying *retrying = self;

    RETURN_RETRIED(retrying, store_list(retrying->inner, query, page, err));
}

static enum status retrying_replace(void *self, const char *key, const char *tag, struct span body,
                                    struct error *err)
{
    struct retrying *retrying = self;

    RETURN_RETRIED(retrying, store_replace(retrying->inner, key, tag, body, err));
}

static void retrying_inspect(void *self, struct findings *findings)
{
    struct retrying *retrying = self;

    store_inspect(retrying->inner, findings);
}

static void retrying_reserve(void *self, enum store_reserve change)
{
    store_reserve(((struct retrying *)self)->inner, change);
}

struct store *store_retrying(struct store *inner, const struct clock *clock, int64_t wait_ms)
{
    static const struct store_driver driver = {
        .create = retrying_create,
        .get = retrying_get,
        .list = retrying_list,
        .replace = retrying_replace,
        .inspect = retrying_inspect,
        .free = free,
        .reserve = retrying_reserve,
    };
    struct retrying *retrying = mem_alloc(sizeof(*retrying));

    *retrying = (struct retrying){inner, clock, wait_ms};
    return store_new(&driver, retrying, store_location(inner));
}
