#include "backend/monitor/meter.h"

/* For the caller to free. */
static char *labels_of(size_t call)
{
    static const char *const store_calls[METERED_LOCKS] = {"create", "get", "list", "replace"};

    return call < METERED_LOCKS
               ? mem_printf("service=\"store\",call=\"%s\"", store_calls[call])
               : mem_printf("service=\"locks\",call=\"%s\"", lock_verb_names[call - METERED_LOCKS]);
}

struct metered {
    struct meter *meter;
    struct store *store; /* One of this and the next is set. */
    struct locks *locks;
};

/* "Absent", "exists" and the like are answers, not failures. */
static enum status record_call(struct meter *meter, size_t call, int64_t start_us,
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
        return record_call(metered->meter, id, start_us, function(metered->service, __VA_ARGS__)); \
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

static void metered_store_reserve(void *self, enum store_reserve change)
{
    store_reserve(((struct metered *)self)->store, change);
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
        .reserve = metered_store_reserve,
    };
    struct metered *metered = mem_alloc(sizeof(*metered));

    *metered = (struct metered){meter, .store = inner};
    return store_new(&driver, metered, store_location(inner));
}

static enum status metered_locks_call(void *self, const struct locks_call *call, struct error *err)
{
    RETURN_METERED(METERED_LOCKS + (size_t)call->verb, locks, locks_call, call, err);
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
        .call = metered_locks_call,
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
        SCOPED_FREE char *labels = labels_of(i);

        family_add(family, meter->failures[i], "%s", labels);
    }
    family = family_begin(out, "service_call_duration_seconds", "histogram",
                          "Time of each attempt at the store or the lock service.");
    for (size_t i = 0; i < METERED_COUNT; i++) {
        SCOPED_FREE char *labels = labels_of(i);

        family_add_histogram(family, &meter->durations[i], labels);
    }
}
