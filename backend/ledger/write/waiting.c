#include "backend/ledger/write/waiting.h"

#include <sys/param.h>

#include "backend/journal/hint.h"
#include "backend/journal/iterator.h"
#include "backend/journal/ranges.h"
#include "backend/journal/survey.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/write/standing.h"
#include "base/cache.h"

enum {
    /* Of ranges and retries together. It keeps a record far below its limit of 1 MiB. */
    CARRIED_ITEMS_MAX = 10000,
    /* How far back a complete set is looked for. */
    LOOKBACK_EVENTS = 100,
};

/* A complete set from which the present one can be worked out, and the event that it belongs to. */
struct known_set {
    json_t *json; /* NULL if there is none. */
    int64_t event;
};

static void known_set_release(struct known_set *known)
{
    json_decref(known->json);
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

static char *cache_key(const struct name *name, const struct entry *event)
{
    return mem_printf("%s %s", sha256_to_hex(event->record_hash).text, name->text);
}

/* The head must carry all that was decided since the set was made. */
static bool fits_head(struct waiting_set set, const struct entry *head)
{
    struct decided_set since = version_of(head).carried;
    int64_t carried_after = since.json != NULL ? since.after : head->number;

    return set.json != NULL && set.after == 0 && set.checked_to <= head->number &&
           (json_array_size(set.waiting) == 0 || carried_after <= set.checked_to);
}

/* The set that this node has worked out for the event, or else the one that the event carries. */
static bool take_known_set(const struct version_reader *versions, const struct entry *event,
                           struct known_set *known)
{
    SCOPED_FREE char *key = cache_key(versions->name, event);
    SCOPED(buf) text = {0};
    json_auto_t *cached =
        cache_get(versions->ledger->waiting, key, &text) ? doc_parse(buf_span(&text)) : NULL;
    struct waiting_set set = waiting_set_decode(cached);

    if (!fits_head(set, versions->head)) {
        set = event_of(event).carried;
    }
    if (event->number > 0 && !fits_head(set, versions->head)) {
        return false;
    }
    *known = (struct known_set){event->number > 0 ? json_incref((json_t *)set.json) : json_object(),
                                event->number};
    return true;
}

static enum status find_known_set(const struct version_reader *versions, const struct entry *newest,
                                  struct known_set *known, struct error *err)
{
    SCOPED(journal_iterator) earlier =
        journal_backwards(versions->ledger->journals, events_of(versions->name).text,
                          newest->number - 1, MAX(newest->number - LOOKBACK_EVENTS, 1), err);
    const struct entry *event = newest;

    earlier.batch_size = 1;
    while (event != NULL && !take_known_set(versions, event, known)) {
        event = journal_next(&earlier);
    }
    return earlier.status;
}

/* Brings the newest event's set up to the reader's head. Leaves `set` NULL if a version may be the
 * retry of a refused write, which only their bytes can tell. */
static enum status advance_waiting(struct version_reader *versions, struct waiting_set known,
                                   json_t **set, struct error *err)
{
    const struct entry *head = versions->head;
    struct decided_set since = version_of(head).carried;
    bool has_any = json_array_size(known.waiting) > 0;
    json_auto_t *retries = json_array();

    for (size_t i = 0; has_any && i < json_array_size(known.retries); i++) {
        struct possible_retry retry = possible_retry_at(known.retries, i);
        struct content_facts content = {.serial = retry.serial, .size = retry.size};
        int64_t candidate = 0;
        enum status status =
            retry_find_candidate(versions, known.checked_to, content, &candidate, err);

        if (status != ST_OK || candidate != 0) {
            return status;
        }
        if (is_above_head(retry.serial, head)) {
            possible_retry_append(retries, retry);
        }
    }
    json_auto_t *waiting =
        ranges_without(known.waiting, since.decided_in != known.decided_in ? since.decided : NULL);
    *set = encode_waiting(waiting, retries, head);
    return ST_OK;
}

static json_t *encode_standings(const struct standings *standings, const struct entry *head)
{
    json_auto_t *waiting = json_array();
    json_auto_t *retries = json_array();

    for (size_t i = 0; i < standings->count; i++) {
        const struct standing *standing = &standings->items[i];

        if (standing->decision != NULL) {
            continue;
        }
        ranges_add(waiting, standing->id);
        if (standing->may_be_retried && is_above_head(standing->serial, head)) {
            possible_retry_append(retries, (struct possible_retry){standing->serial, standing->size,
                                                                   standing->id, standing->head});
        }
    }
    return encode_waiting(waiting, retries, head);
}

static bool names_its_retries(struct waiting_set set)
{
    for (size_t i = 0; i < json_array_size(set.retries); i++) {
        if (possible_retry_at(set.retries, i).id == 0) {
            return false;
        }
    }
    return true;
}

/* Leaves `set` NULL if no recent event has a set to start from. */
static enum status derive_waiting(struct version_reader *versions, const struct entry *newest,
                                  json_t **set, struct error *err)
{
    SCOPED(known_set) start = {0};
    SCOPED(standings) standings = {0};
    enum status status = find_known_set(versions, newest, &start, err);
    struct waiting_set known = waiting_set_decode(start.json);

    if (start.json != NULL && start.event == newest->number) {
        status = advance_waiting(versions, known, set, err);
    }
    if (status != ST_OK || *set != NULL || start.json == NULL || !names_its_retries(known)) {
        return status;
    }
    status = standings_load_since(versions, known, start.event, newest->number, &standings, err);
    *set = status == ST_OK ? encode_standings(&standings, versions->head) : NULL;
    return status;
}

enum status waiting_load(struct ledger *ledger, const struct name *name, const struct entry *newest,
                         const struct entry *head, json_t **set, struct error *err)
{
    SCOPED(version_reader) versions = {ledger, name, head, NULL};
    SCOPED(standings) all = {0};

    *set = NULL;
    enum status status = derive_waiting(&versions, newest, set, err);
    if (status == ST_OK && *set == NULL) {
        status =
            standings_load(&versions, (struct range){1, newest->number}, newest->number, &all, err);
        *set = status == ST_OK ? encode_standings(&all, head) : NULL;
    }
    /* What is damaged may be restored at any time. */
    if (status == ST_OK && newest->record != NULL && head->damage == NULL) {
        SCOPED_FREE char *key = cache_key(name, newest);
        SCOPED(buf) text = {0};

        doc_dump(*set, &text);
        cache_put(ledger->waiting, key, buf_span(&text));
    }
    return status;
}

json_t *waiting_load_quickly(struct ledger *ledger, const struct name *name,
                             const struct entry *newest, const struct entry *head)
{
    SCOPED(version_reader) versions = {ledger, name, head, NULL};
    json_t *set = NULL;
    struct error ignored;

    derive_waiting(&versions, newest, &set, &ignored);
    return set;
}

/* Of bytes that are refused again, the last refusal counts. */
void waiting_add(json_t *set, int64_t id, const struct event *refusal, const struct entry *head)
{
    json_t *retries = json_object_get(set, "retries");

    json_object_set_new(set, "waiting", ranges_with(waiting_set_decode(set).waiting, id));
    for (size_t i = json_array_size(retries); i > 0; i--) {
        if (possible_retry_at(retries, i - 1).id == id) {
            json_array_remove(retries, i - 1);
        }
    }
    if (retry_can_succeed(refusal) && is_above_head(refusal->content.serial, head)) {
        possible_retry_append(retries,
                              (struct possible_retry){refusal->content.serial,
                                                      refusal->content.size, id, head->number});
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
