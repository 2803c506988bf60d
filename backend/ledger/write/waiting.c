#include "backend/ledger/write/waiting.h"

#include <inttypes.h>

#include "backend/journal/survey.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "backend/ledger/write/refusal.h"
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

/* Goes back from `top`. Refusals that raced may be out of order, so a batch is always finished. */
static enum status collect(struct ledger *ledger, const char *events, int64_t top, int64_t head,
                           json_t *ids, struct error *err)
{
    int64_t bottom = top > LOOKBACK_EVENTS ? top - LOOKBACK_EVENTS : 0;
    enum status status = ST_OK;

    for (bool passed = false; status == ST_OK && top > bottom && !passed; top -= LEDGER_PAGE_ROWS) {
        SCOPED(entry_page) batch = {0};
        size_t count = top < LEDGER_PAGE_ROWS ? (size_t)top : LEDGER_PAGE_ROWS;

        status = journal_read_many(ledger->journals, events, top - (int64_t)count + 1, count,
                                   batch.rows, err);
        for (size_t i = 0; i < count; i++) {
            int64_t id = refusal_id(&batch.rows[i]);

            if (id != 0 && doc_number(batch.rows[i].record, "head", 0) < head) {
                passed = true;
            } else if (id != 0 && !doc_has_number(ids, id)) {
                json_array_append_new(ids, json_integer(id));
            }
        }
    }
    return status;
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
        status =
            collect(ledger, events.text, newest.number, head, json_object_get(found, "ids"), err);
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
