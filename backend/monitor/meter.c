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

static enum status metered_store_call(void *self, const struct store_call *call, struct error *err)
{
    struct metered *metered = self;
    int64_t start_us = stopwatch_us();

    return record_call(metered->meter, call->verb, start_us, store_call(metered->store, call, err));
}

static void metered_store_free(void *self)
{
    store_free(((struct metered *)self)->store);
    free(self);
}

struct store *store_metered(struct store *inner, struct meter *meter)
{
    static const struct store_wrapper wrapper = {metered_store_call, metered_store_free};
    struct metered *metered = mem_alloc(sizeof(*metered));

    *metered = (struct metered){meter, .store = inner};
    return store_wrap(inner, &wrapper, metered);
}

static enum status metered_locks_call(void *self, const struct locks_call *call, struct error *err)
{
    struct metered *metered = self;
    int64_t start_us = stopwatch_us();

    return record_call(metered->meter, METERED_LOCKS + (size_t)call->verb, start_us,
                       locks_call(metered->locks, call, err));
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
