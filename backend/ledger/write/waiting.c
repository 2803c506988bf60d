#include "backend/ledger/write/waiting.h"

#include <inttypes.h>

#include "backend/journal/hint.h"
#include "backend/journal/order.h"
#include "backend/journal/survey.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/write/standing.h"
#include "base/cache.h"

enum {
    /* Of ranges and retries together. It keeps a record far below its limit of 1 MiB. */
    CARRIED_ITEMS_MAX = 10000
};

static void add_retry(json_t *retries, int64_t serial, int64_t size)
{
    json_auto_t *pair = json_pack("[II]", (json_int_t)serial, (json_int_t)size);

    for (size_t i = 0; i < json_array_size(retries); i++) {
        if (json_equal(json_array_get(retries, i), pair)) {
            return;
        }
    }
    json_array_append(retries, pair);
}

static json_t *encode_waiting(const json_t *waiting, const json_t *retries,
                              const struct entry *head)
{
    return waiting_set_encode(
        &(struct waiting_set){.waiting = waiting,
                              .checked_to = head->number,
                              .decided_in = version_of(head).carried.decided_in,
                              .retries = retries});
}

/* After a delete or the rollback of an encrypted state, the next version may have a lower serial
 * than the highest. So what counts is the current one. */
static bool is_above_head(int64_t serial, const struct entry *head)
{
    return serial > version_of(head).content.serial;
}

/* Brings a set up to the reader's head. Leaves `set` NULL if the records do not carry enough. */
static enum status advance_waiting(struct version_reader *versions, struct waiting_set known,
                                   json_t **set, struct error *err)
{
    const struct entry *head = versions->head;
    struct decided_set since = version_of(head).carried;
    int64_t carried_after = since.json != NULL ? since.after : head->number;
    bool has_any = json_array_size(known.waiting) > 0;
    json_auto_t *retries = json_array();

    if (known.json == NULL || known.after != 0 || known.checked_to > head->number ||
        (has_any && carried_after > known.checked_to)) {
        return ST_OK;
    }
    for (size_t i = 0; has_any && i < json_array_size(known.retries); i++) {
        struct range pair = ranges_at(known.retries, i);
        struct content_facts content = {.serial = pair.first, .size = pair.last};
        int64_t candidate = 0;
        enum status status =
            retry_find_candidate(versions, known.checked_to, content, &candidate, err);

        if (status != ST_OK || candidate != 0) {
            return status;
        }
        if (is_above_head(content.serial, head)) {
            json_array_append(retries, json_array_get(known.retries, i));
        }
    }
    json_auto_t *waiting =
        ranges_without(known.waiting, since.decided_in != known.decided_in ? since.decided : NULL);
    *set = encode_waiting(waiting, retries, head);
    return ST_OK;
}

static enum status rebuild_waiting(struct version_reader *versions, int64_t newest, json_t **set,
                                   struct error *err)
{
    SCOPED(standings) standings = {0};
    json_auto_t *waiting = json_array();
    json_auto_t *retries = json_array();
    enum status status = standings_load(versions, 1, newest, &standings, err);

    if (status != ST_OK) {
        return status;
    }
    for (size_t i = 0; i < standings.count; i++) {
        const struct standing *standing = &standings.items[i];

        if (standing->decision != NULL) {
            continue;
        }
        ranges_add(waiting, standing->id);
        if (standing->may_be_retried && is_above_head(standing->serial, versions->head)) {
            add_retry(retries, standing->serial, standing->size);
        }
    }
    *set = encode_waiting(waiting, retries, versions->head);
    return ST_OK;
}

enum status waiting_load(struct ledger *ledger, const struct name *name, const struct entry *newest,
                         const struct entry *head, json_t **set, struct error *err)
{
    SCOPED(version_reader) versions = {ledger, name, head, NULL};
    SCOPED_FREE char *key =
        mem_printf("%s %s", sha256_to_hex(newest->record_hash).text, name->text);
    SCOPED(buf) text = {0};
    json_auto_t *cached =
        cache_get(ledger->waiting, key, &text) ? doc_parse(buf_span(&text)) : NULL;
    struct waiting_set known =
        cached != NULL ? waiting_set_decode(cached) : event_of(newest).carried;

    *set = NULL;
    enum status status = advance_waiting(&versions, known, set, err);
    if (status == ST_OK && *set == NULL) {
        status = rebuild_waiting(&versions, newest->number, set, err);
    }
    /* What is damaged may be restored at any time. */
    if (status == ST_OK && newest->record != NULL && head->damage == NULL) {
        buf_release(&text);
        doc_dump(*set, &text);
        cache_put(ledger->waiting, key, buf_span(&text));
    }
    return status;
}

void waiting_add(json_t *set, int64_t id, const struct event *refusal, const struct entry *head)
{
    json_object_set_new(set, "waiting", ranges_with(waiting_set_decode(set).waiting, id));
    if (retry_can_succeed(refusal) && is_above_head(refusal->content.serial, head)) {
        add_retry(json_object_get(set, "retries"), refusal->content.serial, refusal->content.size);
    }
}

void waiting_remove(json_t *set, const json_t *ranges)
{
    json_object_set_new(set, "waiting", ranges_without(waiting_set_decode(set).waiting, ranges));
}

struct waiting_set waiting_to_carry(const json_t *set, int64_t number)
{
    struct waiting_set carried = waiting_set_decode(set);
    size_t items = json_array_size(carried.waiting) + json_array_size(carried.retries);

    return set != NULL && items <= CARRIED_ITEMS_MAX ? carried
                                                     : (struct waiting_set){.after = number};
}

/* A count can do without the requests that confirm a head which this node has not seen yet. A state
 * that had no events when it was last counted is asked only for its first. */
static enum status find_newest_event(struct ledger *ledger, const char *events,
                                     struct entry *newest, struct error *err)
{
    struct store *store = journals_store(ledger->journals);
    SCOPED(entry) seen = {0};
    SCOPED(store_object) first = {0};
    SCOPED(buf) was_empty = {0};
    int64_t last = 0;

    journal_last_seen(ledger->journals, events, &seen);
    if (seen.number > 0) {
        return journal_head(ledger->journals, events, newest, err);
    }
    if (cache_get(ledger->waiting, events, &was_empty) &&
        survey_fetch(store, events, 1, 1, &first, err) == ST_ABSENT) {
        return ST_OK;
    }
    enum status status = hint_last_number(store, events, 0, &last, err);
    if (status == ST_OK && last == 0) {
        cache_put(ledger->waiting, events, SPAN("empty"));
    } else if (status == ST_OK) {
        cache_remove(ledger->waiting, events);
        status = journal_read(ledger->journals, events, last, newest, err);
    }
    return status;
}

enum status ledger_count_waiting(struct ledger *ledger, const struct name *name,
                                 const struct entry *head, int64_t *count, struct error *err)
{
    SCOPED(entry) newest = {0};
    json_auto_t *set = NULL;
    enum status status = find_newest_event(ledger, events_of(name).text, &newest, err);

    if (status == ST_OK) {
        status = waiting_load(ledger, name, &newest, head, &set, err);
    }
    *count = ranges_count(waiting_set_decode(set).waiting);
    return status;
}
