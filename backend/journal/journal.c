#include "backend/journal/journal.h"

#include <assert.h>
#include <string.h>

#include "backend/journal/encryption.h"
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
    /* A node without keys learns within this time that another has turned encryption on. */
    PLAIN_TRUSTED_MS = 10 * 1000,
};

struct journals {
    struct store *store;
    const struct clock *clock;
    int64_t wait_ms;
    struct cache *heads; /* By journal: a `struct sighting`, then the entry's header. */
    bool borrows_heads;
    const struct keys *keys;
    _Atomic int64_t plain_until_ms;
    _Atomic int64_t whole_until_ms;
    journal_witness *witness;
    void *witness_self;
};

struct sighting {
    int64_t number;
    int64_t steady_ms;
};

struct journals *journals_new(struct store *store, const struct clock *clock, int64_t wait_ms)
{
    struct journals *journals = mem_alloc(sizeof(*journals));

    *journals = (struct journals){.store = store_retrying(store, clock, wait_ms),
                                  .clock = clock,
                                  .wait_ms = wait_ms,
                                  .heads = cache_new(HEADS_BUDGET_BYTES),
                                  .plain_until_ms = INT64_MIN};
    return journals;
}

void journals_use_heads_of(struct journals *journals, struct journals *owner)
{
    cache_free(journals->heads);
    journals->heads = owner->heads;
    journals->borrows_heads = true;
}

void journals_use_keys(struct journals *journals, const struct keys *keys)
{
    journals->keys = keys;
}

void journals_use_witness(struct journals *journals, journal_witness *witness, void *self)
{
    journals->witness = witness;
    journals->witness_self = self;
}

void journals_free(struct journals *journals)
{
    if (journals != NULL) {
        store_free(journals->store);
        cache_free(journals->borrows_heads ? NULL : journals->heads);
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
    entry_unlock(head, journals->keys);
    return clock_steady_ms(journals->clock) - sighting.steady_ms < HEAD_IDLE_MS;
}

void journal_last_seen(struct journals *journals, const char *journal, struct entry *head)
{
    recall_head(journals, journal, head);
}

struct store *journals_store(struct journals *journals)
{
    return journals->store;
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
        entry_unlock(entry, journals->keys);
    }
    return status;
}

/* One entry that is gone is damage. A whole store that is gone is an outage. */
static enum status note_removal(struct journals *journals, const char *journal, int64_t number,
                                struct entry *entry, struct error *err)
{
    entry_release(entry);
    entry->number = number;
    entry->damage =
        mem_printf("%s/%s was removed from the store", journal, entry_file(number).text);
    return journals_check_marker(journals, err);
}

enum status journal_read(struct journals *journals, const char *journal, int64_t number,
                         struct entry *entry, struct error *err)
{
    enum status status = probe(journals, journal, number, entry, err);

    if (status == ST_ABSENT) {
        return note_removal(journals, journal, number, entry, err);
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

/* A missing object is noted in the entry. */
static enum status fetch(struct journals *journals, const char *journal, int64_t number,
                         struct entry *entry, struct store_object *object, struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, number);
    enum status status = store_get(journals->store, key, STORE_WHOLE, object, err);

    if (status == ST_ABSENT) {
        return note_removal(journals, journal, number, entry, err);
    }
    if (status == ST_OK) {
        entry_decode(journal, number, buf_span(&object->bytes), entry);
        entry_unlock(entry, journals->keys);
    }
    return status;
}

enum status journal_read_whole(struct journals *journals, const char *journal, int64_t number,
                               struct entry *entry, struct body **body, struct error *err)
{
    SCOPED(store_object) object = {0};
    enum status status = fetch(journals, journal, number, entry, &object, err);

    return status == ST_OK ? entry_open_body(entry, &object.bytes, body, err) : status;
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

/* For an entry that this node has just found. One that a copy is adding may never have been meant
 * as the head, so it must be neither served nor remembered until that copy has finished. */
static enum status check_whole(struct journals *journals, struct error *err)
{
    int64_t now_ms = clock_steady_ms(journals->clock);

    if (now_ms < journals->whole_until_ms) {
        return ST_OK;
    }
    enum status status = marker_check_whole(journals->store, err);
    if (status == ST_OK) {
        journals->whole_until_ms = now_ms + MARKER_TRUSTED_MS;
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
    if (status == ST_ABSENT && (status = journals_check_marker(journals, err)) == ST_OK) {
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
    bool seen_lately = recall_head(journals, journal, &newest);
    int64_t known = newest.number;
    enum status status = seen_lately ? ST_OK : skip_ahead(journals, journal, &newest, err);

    for (int probes = 1; status == ST_OK; probes++) {
        status = newest.number != known ? check_whole(journals, err) : ST_OK;
        if (status == ST_OK) {
            status = probe(journals, journal, newest.number + 1, &newest, err);
        }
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
            if (check_whole(journals, &probe_err) == ST_OK) {
                remember_head(journals, journal, &found);
            }
            return error_set(err, ST_EXISTS, "another writer committed %s first", key);
        }
        if (probed != ST_ABSENT) {
            return error_set(err, ST_UNSURE, "confirm commit %s: %s", key, probe_err.message);
        }
    } while (created != ST_FAILED && backoff_pause(&backoff));

    return error_wrap(err, ST_UNSURE, "commit %s", key);
}

/* The key for a body that follows or replaces `neighbour`; NULL if plaintext is in order. */
static enum status choose_key(struct journals *journals, const struct entry *neighbour,
                              const struct key **key, struct error *err)
{
    int64_t now_ms = clock_steady_ms(journals->clock);

    if (journals->keys != NULL) {
        *key = keys_newest(journals->keys);
        return ST_OK;
    }
    if (now_ms < journals->plain_until_ms && neighbour->secrets.state != SEAL_NEEDS_KEY) {
        return ST_OK;
    }
    enum status status = encryption_check(journals->store, NULL, err);
    if (status == ST_OK) {
        status = entry_check_key(neighbour, err);
    }
    journals->plain_until_ms = status == ST_OK ? now_ms + PLAIN_TRUSTED_MS : INT64_MIN;
    return status;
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
    const struct key *key = NULL;
    enum status status = body == NULL ? ST_OK : choose_key(journals, head, &key, err);
    if (status != ST_OK) {
        return status;
    }
    entry_encode(journal, head, clock_wall_ms(journals->clock), fields, body, key, &object);
    entry_decode(journal, head->number + 1, buf_span(&object), &ours);
    entry_unlock(&ours, journals->keys);
    assert(ours.damage == NULL);

    status = commit(journals, journal, &ours, buf_span(&object), err);
    if (status == ST_OK) {
        remember_head(journals, journal, &ours);
        if (journals->witness != NULL) {
            journals->witness(journals->witness_self, journal, head, &ours);
        }
        entry_move(appended, &ours);
    }
    return status;
}

static void replacement_release(struct replacement *replacement)
{
    body_free(replacement->body);
    json_decref(replacement->notes);
}

/* Leaves `object` empty if the entry is to stay as it is. */
static enum status prepare(struct journals *journals, const char *journal, int64_t number,
                           journal_replacer *decide, void *self, struct store_object *old,
                           struct buf *object, struct error *err)
{
    SCOPED(entry) entry = {0};
    SCOPED(replacement) replacement = {0};
    const struct key *key = NULL;
    enum status status = fetch(journals, journal, number, &entry, old, err);

    if (status == ST_OK) {
        status = entry.damage != NULL ? error_set(err, ST_DAMAGED, "%s", entry.damage)
                                      : decide(self, &entry, &old->bytes, &replacement, err);
    }
    if (status == ST_OK && replacement.body != NULL) {
        status = choose_key(journals, &entry, &key, err);
    }
    if (status == ST_OK && replacement.wanted) {
        entry_reseal(&entry, replacement.notes, replacement.body, key, object);
    }
    return status;
}

/* Heads that nodes remember stay good for judging writes, since record and salt are the same. */
enum status journal_replace(struct journals *journals, const char *journal, int64_t number,
                            journal_replacer *decide, void *self, struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, number);
    struct backoff backoff = backoff_start(journals->clock, journals->wait_ms);
    struct error failure = {0};

    for (bool may_try = true;;) {
        SCOPED(store_object) old = {0};
        SCOPED(buf) object = {0};
        enum status status = prepare(journals, journal, number, decide, self, &old, &object, err);

        if (status != ST_OK || object.len == 0) {
            return status;
        }
        if (!may_try) {
            return error_set(err, ST_UNSURE, "replace %s: %s", key, failure.message);
        }
        status = store_replace(journals->store, key, old.tag, buf_span(&object), &failure);
        if (status == ST_OK || status == ST_FAILED) {
            return status == ST_OK ? ST_OK
                                   : error_set(err, status, "replace %s: %s", key, failure.message);
        }
        may_try = backoff_pause(&backoff);
    }
}
