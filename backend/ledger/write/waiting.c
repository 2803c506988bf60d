#include "backend/ledger/write/waiting.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/journal/survey.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/records/event.h"
#include "base/cache.h"

enum {
    LOOKBACK_EVENTS = 1000
};

/* Confirming that a journal is empty takes a listing besides, which a count can do without. */
static enum status find_newest(struct ledger *ledger, const char *events, struct entry *newest,
                               struct error *err)
{
    SCOPED(entry) seen = {0};
    SCOPED(store_object) first = {0};

    journal_last_seen(ledger->journals, events, &seen);
    enum status status =
        seen.number > 0 ? ST_OK
                        : survey_fetch(journals_store(ledger->journals), events, 1, 1, &first, err);
    if (status == ST_ABSENT) {
        return ST_OK;
    }
    return status == ST_OK ? journal_head(ledger->journals, events, newest, err) : status;
}

/* Goes back from `top`. Refusals that raced may be out of order, so it looks some way past the
 * first that was judged against an older head. */
static enum status collect_waiting(struct ledger *ledger, const char *journal, int64_t top,
                                   int64_t head, json_t *ids, struct error *err)
{
    int64_t bottom = top > LOOKBACK_EVENTS ? top - LOOKBACK_EVENTS : 0;
    SCOPED(journal_iterator) events =
        journal_backwards(ledger->journals, journal, top, bottom + 1, err);
    bool passed = false;

    for (const struct entry *event; (event = journal_next(&events)) != NULL;) {
        int64_t id = refusal_id(event);

        if (id != 0 && event_of(event).head < head) {
            passed = true;
        } else if (id != 0 && !doc_has_number(ids, id)) {
            json_array_append_new(ids, json_integer(id));
        }
        if (passed && (top - event->number + 1) % JOURNAL_BATCH_MAX == 0) {
            break;
        }
    }
    return events.status;
}

enum status ledger_waiting(struct ledger *ledger, const struct name *name, int64_t head,
                           json_t **ids, struct error *err)
{
    struct journal_name events = events_of(name);
    SCOPED(entry) newest = {0};
    SCOPED(buf) text = {0};
    enum status status = find_newest(ledger, events.text, &newest, err);

    if (status != ST_OK) {
        return status;
    }
    SCOPED_FREE char *key =
        mem_printf("%" PRId64 " %" PRId64 " %s", head, newest.number, events.text);
    json_auto_t *found = cache_get(ledger->waiting, key, &text) ? doc_parse(buf_span(&text)) : NULL;
    if (found == NULL) {
        found = json_pack("{s[]}", "ids");
        status = collect_waiting(ledger, events.text, newest.number, head,
                                 json_object_get(found, "ids"), err);
        if (status == ST_OK && newest.number > 0) {
            doc_dump(found, &text);
            cache_put(ledger->waiting, key, buf_span(&text));
        }
    }
    if (status == ST_OK) {
        *ids = json_incref(json_object_get(found, "ids"));
    }
    return status;
}
