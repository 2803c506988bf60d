#include "backend/monitor/meter.h"

#define STORE_CALL(name) "service=\"store\",call=\"" name "\""
#define LOCKS_CALL(name) "service=\"locks\",call=\"" name "\""

static const char *const labels[METERED_COUNT] = {
    [METERED_CREATE] = STORE_CALL("create"),    [METERED_GET] = STORE_CALL("get"),
    [METERED_LIST] = STORE_CALL("list"),        [METERED_REPLACE] = STORE_CALL("replace"),
    [METERED_LOCK_TAKE] = LOCKS_CALL("take"),   [METERED_LOCK_SET_BASE] = LOCKS_CALL("set_base"),
    [METERED_LOCK_RENEW] = LOCKS_CALL("renew"), [METERED_LOCK_RELEASE] = LOCKS_CALL("release"),
    [METERED_LOCK_GET] = LOCKS_CALL("get"),     [METERED_LOCK_LIST] = LOCKS_CALL("list"),
    [METERED_LOCK_PING] = LOCKS_CALL("ping"),
};

struct metered {
    struct meter *meter;
    struct store *store; /* One of this and the next is set. */
    struct locks *locks;
};

/* "Absent", "exists" and the like are answers, not failures. */
static enum status note(struct meter *meter, enum metered_call call, int64_t start_us,
                        enum status status)
{
    histogram_add(&meter->durations[call], stopwatch_us() - start_us);
    if (status == ST_UNAVAILABLE || status == ST_UNSURE || status == ST_FAILED ||
        status == ST_DAMAGED) {
        meter->failures[call]++;
    }
    return status;
}

#define RETURN_METERED(id, service, function, ...)                                                 \
    do {                                                                                           \
        struct metered *metered = self;                                                            \
        int64_t start_us = stopwatch_us();                                                         \
        return note(metered->meter, id, start_us, function(metered->service, __VA_ARGS__));        \
    } while (0)

static enum status metered_store_create(void *self, const char *key, struct span body,
                                        struct error *err)
{
    RETURN_METERED(METERED_CREATE, store, store_create, key, body, err);
}

static enum status metered_store_get(void *self, const char *key, struct store_range range,
                                     struct store_object *object, struct error *err)
{
    RETURN_METERED(METERED_GET, store, store_get, key, range, object, err);
}

static enum status metered_store_list(void *self, const struct store_query *query,
                                      struct store_page *page, struct error *err)
{
    RETURN_METERED(METERED_LIST, store, store_list, query, page, err);
}

static enum status metered_store_replace(void *self, const char *key, const char *tag,
                                         struct span body, struct error *err)
{
    RETURN_METERED(METERED_REPLACE, store, store_replace, key, tag, body, err);
}

static void metered_store_inspect(void *self, struct findings *findings)
{
    store_inspect(((struct metered *)self)->store, findings);
}

static void metered_store_free(void *self)
{
    store_free(((struct metered *)self)->store);
    free(self);
}

struct store *store_metered(struct store *inner, struct meter *meter)
{
    static const struct store_driver driver = {
        .create = metered_store_create,
        .get = metered_store_get,
        .list = metered_store_list,
        .replace = metered_store_replace,
        .inspect = metered_store_inspect,
        .free = metered_store_free,
    };
    struct metered *metered = mem_alloc(sizeof(*metered));

    *metered = (struct metered){meter, .store = inner};
    return store_new(&driver, metered, store_location(inner));
}

static enum status metered_locks_take(void *self, struct lock_key key, const char *info,
                                      int64_t ttl_ms, struct lock *holder, struct error *err)
{
    RETURN_METERED(METERED_LOCK_TAKE, locks, locks_take, key, info, ttl_ms, holder, err);
}

static enum status metered_locks_set_base(void *self, struct lock_key key, int64_t base,
                                          int64_t ttl_ms, struct lock *holder, struct error *err)
{
    RETURN_METERED(METERED_LOCK_SET_BASE, locks, locks_set_base, key, base, ttl_ms, holder, err);
}

static enum status metered_locks_renew(void *self, struct lock_key key, int64_t ttl_ms,
                                       struct error *err)
{
    RETURN_METERED(METERED_LOCK_RENEW, locks, locks_renew, key, ttl_ms, err);
}

static enum status metered_locks_release(void *self, struct lock_key key, enum lock_release when,
                                         struct error *err)
{
    RETURN_METERED(METERED_LOCK_RELEASE, locks, locks_release, key, when, err);
}

static enum status metered_locks_get(void *self, const char *name, struct lock *holder,
                                     struct error *err)
{
    RETURN_METERED(METERED_LOCK_GET, locks, locks_get, name, holder, err);
}

static enum status metered_locks_list(void *self, struct lock_list *list, struct error *err)
{
    RETURN_METERED(METERED_LOCK_LIST, locks, locks_list, list, err);
}

static enum status metered_locks_ping(void *self, struct error *err)
{
    RETURN_METERED(METERED_LOCK_PING, locks, locks_ping, err);
}

static void metered_locks_inspect(void *self, struct findings *findings)
{
    locks_inspect(((struct metered *)self)->locks, findings);
}

static void metered_locks_free(void *self)
{
    locks_free(((struct metered *)self)->locks);
    free(self);
}

struct locks *locks_metered(struct locks *inner, struct meter *meter)
{
    static const struct locks_driver driver = {
        .take = metered_locks_take,
        .set_base = metered_locks_set_base,
        .renew = metered_locks_renew,
        .release = metered_locks_release,
        .get = metered_locks_get,
        .list = metered_locks_list,
        .ping = metered_locks_ping,
        .inspect = metered_locks_inspect,
        .free = metered_locks_free,
    };
    struct metered *metered = mem_alloc(sizeof(*metered));

    *metered = (struct metered){meter, .locks = inner};
    return locks_new(&driver, metered, locks_location(inner));
}

void meter_render(const struct meter *meter, struct buf *out)
{
    struct family family = family_begin(out, "service_call_failures_total", "counter",
                                        "Attempts that the store or the lock service failed.");

    for (size_t i = 0; i < METERED_COUNT; i++) {
        family_add(family, meter->failures[i], "%s", labels[i]);
    }
    family = family_begin(out, "service_call_duration_seconds", "histogram",
                          "Time of each attempt at the store or the lock service.");
    for (size_t i = 0; i < METERED_COUNT; i++) {
        family_add_histogram(family, &meter->durations[i], labels[i]);
    }
}
