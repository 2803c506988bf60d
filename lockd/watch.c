#include "lockd/watch.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/ticker.h"
#include "base/units.h"

enum {
    SHORTEST_INTERVAL_MS = 100,
    LONGEST_INTERVAL_MS = 60000
};

struct watch {
    struct locks *locks;
    const struct log *log;
    int64_t stale_age_ms;
    stale_lock_listener *listen;
    void *self;
    struct ticker *ticker;
    struct strings warned; /* What was true at the last look, and has been said. */
    bool failing;
};

static void warn(const struct watch *watch, const struct lock *lock, const char *fact)
{
    json_auto_t *notes = doc_parse(span_of(lock->info));
    json_t *fields = json_object();
    SCOPED(buf) advice = {0};
    char who[257];

    text_copy(who, sizeof(who), doc_text(notes, "who", ""));
    buf_add_text(&advice, "if it is abandoned, run: tfledger unlock -- ");
    text_add_shell_word(&advice, lock->name);
    doc_set_text(fields, "state", lock->name);
    doc_set_text(fields, "id", lock->id);
    doc_set_text(fields, "age", units_duration(lock->age_ms).text);
    doc_set_text(fields, "actor", doc_text(notes, "actor", NULL));
    doc_set_text(fields, "actor_name", doc_text(notes, "actor_name", NULL));
    doc_set_text(fields, "who", who);
    doc_set_text(fields, "message", buf_text(&advice));
    log_write(watch->log, LOG_LEVEL_WARNING, "stale_lock", fields);
    if (watch->listen != NULL) {
        watch->listen(watch->self, lock, fact);
    }
}

static void look(void *self)
{
    struct watch *watch = self;
    SCOPED(lock_list) held = {0};
    struct strings stale = {0};
    struct error err;
    bool was_failing = watch->failing;

    watch->failing = locks_list(watch->locks, &held, &err) != ST_OK;
    if (watch->failing) {
        if (!was_failing) {
            log_message(watch->log, LOG_LEVEL_WARNING, "watch", "cannot look for stale locks: %s",
                        err.message);
        }
        return;
    }
    for (size_t i = 0; i < held.count; i++) {
        const struct lock *lock = &held.items[i];
        int64_t periods = lock->age_ms / watch->stale_age_ms;
        SCOPED_FREE char *fact =
            mem_printf("%" PRId64 " %" PRId64 " %s", periods, lock->taken_ms, lock->name);

        if (periods > 0 && !span_starts_with(span_of(lock->name), LOCK_INTERNAL_PREFIX)) {
            strings_add(&stale, span_of(fact));
            if (!strings_contain(&watch->warned, fact)) {
                warn(watch, lock, fact);
            }
        }
    }
    strings_release(&watch->warned);
    watch->warned = stale;
}

struct watch *watch_new(struct locks *locks, const struct log *log, int64_t stale_age_ms,
                        stale_lock_listener *listen, void *self)
{
    struct watch *watch = mem_alloc(sizeof(*watch));
    int64_t interval_ms = stale_age_ms / 4 + SHORTEST_INTERVAL_MS;

    *watch = (struct watch){
        .locks = locks, .log = log, .stale_age_ms = stale_age_ms, .listen = listen, .self = self};
    if (stale_age_ms > 0) {
        watch->ticker = ticker_new(
            interval_ms < LONGEST_INTERVAL_MS ? interval_ms : LONGEST_INTERVAL_MS, look, watch);
    }
    return watch;
}

void watch_free(struct watch *watch)
{
    if (watch != NULL) {
        ticker_free(watch->ticker);
        strings_release(&watch->warned);
        free(watch);
    }
}
