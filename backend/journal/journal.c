#include "backend/journal/journal.h"

#include <assert.h>
#include <string.h>

#include "backend/journal/hint.h"
#include "backend/journal/marker.h"
#include "backend/store/retry.h"
#include "base/cache.h"
#include "base/parallel.h"

enum {
    HEADER_USUAL_BYTES = 8192,
    HEADS_BUDGET_BYTES = 16 * 1024 * 1024,
    /* After this long, a head is read again and looked beyond with a listing. */
    HEAD_IDLE_MS = 10 * 60 * 1000,
    /* A node this far behind skips ahead with a listing. */
    PROBES_PER_HINT = 4,
};

struct journals {
    struct store *store;
    const struct clock *clock;
    int64_t wait_ms;
    struct cache *heads; /* By journal: a `struct sighting`, then the entry's header. */
};

struct sighting {
    int64_t number;
    int64_t steady_ms;
};

struct journals *journals_new(struct store *store, const struct clock *clock, int64_t wait_ms)
{
    struct journals *journals = mem_alloc(sizeof(*journals));

    *journals = (struct journals){store_retrying(store, clock, wait_ms), clock, wait_ms,
                                  cache_new(HEADS_BUDGET_BYTES)};
    return journals;
}

void journals_free(struct journals *journals)
{
    if (journals != NULL) {
        store_free(journals->store);
        cache_free(journals->heads);
        free(journals);
    }
}

/* A damaged head is not remembered, so that a repair shows at once. */
static void remember_head(struct journals *journals, const char *journal, const struct entry *head)
{
    struct sighting sighting = {head->number, clock_steady_ms(journals->clock)};
    SCOPED(buf) value = {0};

    if (head->record != NULL) {
        buf_add(&value, (struct span){(const char *)&sighting, sizeof(sighting)});
        buf_add(&value, buf_span(&head->header));
        cache_put(journals->heads, journal, buf_span(&value));
    }
}

/* Fills `head` if one is remembered, and returns whether it was seen lately. */
static bool recall_head(struct journals *journals, const char *journal, struct entry *head)
{
    SCOPED(buf) value = {0};
    struct sighting sighting;

    if (!cache_get(journals->heads, journal, &value)) {
        return false;
    }
    memcpy(&sighting, value.data, sizeof(sighting));
    entry_decode(journal, sighting.number, span_slice(buf_span(&value), sizeof(sighting), SIZE_MAX),
                 head);
    return clock_steady_ms(journals->clock) - sighting.steady_ms < HEAD_IDLE_MS;
}

bool journal_likely_head(struct journals *journals, const char *journal, struct entry *head)
{
    SCOPED(entry) recalled = {0};

    if (!recall_head(journals, journal, &recalled)) {
        return false;
    }
    entry_move(head, &recalled);
    return true;
}

/* ST_ABSENT: there is no such object. */
static enum status probe(struct journals *journals, const char *journal, int64_t number,
                         struct entry *entry, struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, number);
    SCOPED(store_object) start = {0};
    struct store_range range = {0, HEADER_USUAL_BYTES};
    enum status status = store_get(journals->store, key, range, &start, err);

    if (status == ST_OK && start.bytes.len == range.len &&
        entry_header_is_cut(buf_span(&start.bytes))) {
        store_object_release(&start);
        range.len = ENTRY_HEADER_MAX_BYTES;
        status = store_get(journals->store, key, range, &start, err);
    }
    if (status == ST_OK) {
        entry_decode(journal, number, buf_span(&start.bytes), entry);
    }
    return status;
}

static void note_removal(const char *journal, int64_t number, struct entry *entry)
{
    entry_release(entry);
    entry->number = number;
    entry->damage =
        mem_printf("%s/%s was removed from the store", journal, entry_file(number).text);
}

enum status journal_read(struct journals *journals, const char *journal, int64_t number,
                         struct entry *entry, struct error *err)
{
    enum status status = probe(journals, journal, number, entry, err);

    if (status == ST_ABSENT) {
        note_removal(journal, number, entry);
        return ST_OK;
    }
    return status;
}

struct reading {
    struct journals *journals;
    const char *journal;
    int64_t first;
    struct entry *entries;
};

static enum status read_one(void *self, size_t index, struct error *err)
{
    struct reading *reading = self;

    return journal_read(reading->journals, reading->journal, reading->first + (int64_t)index,
                        &reading->entries[index], err);
}

enum status journal_read_many(struct journals *journals, const char *journal, int64_t first,
                              size_t count, struct entry *entries, struct error *err)
{
    struct reading reading = {journals, journal, first, entries};

    return parallel_for(count, read_one, &reading, err);
}

enum status journal_read_whole(struct journals *journals, const char *journal, int64_t number,
                               struct entry *entry, struct body **body, struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, number);
    SCOPED(store_object) object = {0};
    enum status status = store_get(journals->store, key, STORE_WHOLE, &object, err);

    if (status == ST_ABSENT && (status = journals_check_marker(journals, err)) == ST_OK) {
        note_removal(journal, number, entry);
    } else if (status == ST_OK) {
        entry_decode(journal, number, buf_span(&object.bytes), entry);
    } else {
        return status;
    }
    return entry_open_body(entry, &object.bytes, body, err);
}

enum status journals_list(struct journals *journals, const struct store_query *query,
                          struct store_page *page, struct error *err)
{
    return store_list(journals->store, query, page, err);
}

enum status journals_check_marker(struct journals *journals, struct error *err)
{
    struct marker marker;
    enum status status = marker_open(journals->store, MARKER_READ, journals->clock, &marker, err);

    if (status == ST_ABSENT) {
        return error_set(err, ST_FAILED,
                         "%s has lost its marker (" MARKER_KEY "), so it may have been emptied or "
                         "unmounted. Bring the store's content back",
                         store_location(journals->store));
    }
    return status;
}

/* Moves `head` to the last entry that a listing shows, or reads it again. */
static enum status skip_ahead(struct journals *journals, const char *journal, struct entry *head,
                              struct error *err)
{
    int64_t last = 0;
    enum status status = hint_last_number(journals->store, journal, head->number, &last, err);

    if (status != ST_OK || last == 0) {
        return status;
    }
    status = probe(journals, journal, last, head, err);
    if (status == ST_ABSENT) {
        return error_set(err, ST_DAMAGED,
                         "%s/%s was seen, and is now gone from the store. Put it back; or, if the "
                         "store was restored on purpose, restart this node",
                         journal, entry_file(last).text);
    }
    return status;
}

enum status journal_head(struct journals *journals, const char *journal, struct entry *head,
                         struct error *err)
{
    SCOPED(entry) newest = {0};
    enum status status = ST_OK;

    if (!recall_head(journals, journal, &newest)) {
        status = skip_ahead(journals, journal, &newest, err);
    }
    for (int probes = 1; status == ST_OK; probes++) {
        status = probe(journals, journal, newest.number + 1, &newest, err);
        if (status == ST_OK && probes % PROBES_PER_HINT == 0) {
            status = skip_ahead(journals, journal, &newest, err);
        }
    }
    if (status == ST_ABSENT) {
        status = newest.number == 0 ? journals_check_marker(journals, err) : ST_OK;
    }
    if (status == ST_OK) {
        remember_head(journals, journal, &newest);
        entry_move(head, &newest);
    }
    return status;
}

/* After any create but a success, only the key can tell who won: "it exists" may answer our own
 * resend, and a request that timed out may have landed. */
static enum status commit(struct journals *journals, const char *journal, const struct entry *ours,
                          struct span object, struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, ours->number);
    struct backoff backoff = backoff_start(journals->clock, journals->wait_ms);
    enum status created = ST_OK;

    do {
        SCOPED(entry) found = {0};
        struct error probe_err;

        created = store_create(journals->store, key, object, err);
        if (created == ST_OK) {
            return ST_OK;
        }
        enum status probed = probe(journals, journal, ours->number, &found, &probe_err);
        if (probed == ST_OK) {
            /* The write id makes each record unique. */
            if (found.record != NULL && sha256_equals(found.record_hash, ours->record_hash)) {
                return ST_OK;
            }
            remember_head(journals, journal, &found);
            return error_set(err, ST_EXISTS, "another writer committed %s first", key);
        }
        if (probed != ST_ABSENT) {
            return error_set(err, ST_UNSURE, "confirm commit %s: %s", key, probe_err.message);
        }
    } while (created != ST_FAILED && backoff_pause(&backoff));

    return error_wrap(err, ST_UNSURE, "commit %s", key);
}

enum status journal_append(struct journals *journals, const char *journal, const struct entry *head,
                           json_t *fields, const struct body *body, struct entry *appended,
                           struct error *err)
{
    SCOPED(buf) object = {0};
    SCOPED(entry) ours = {0};

    if (head->number >= ENTRY_NUMBER_MAX) {
        return error_set(err, ST_FAILED, "%s is full. Go on under another name", journal);
    }
    entry_encode(journal, head, clock_wall_ms(journals->clock), fields, body, &object);
    entry_decode(journal, head->number + 1, buf_span(&object), &ours);
    assert(ours.damage == NULL);

    enum status status = commit(journals, journal, &ours, buf_span(&object), err);
    if (status == ST_OK) {
        remember_head(journals, journal, &ours);
        entry_move(appended, &ours);
    }
    return status;
}
