#include "backend/journal/encryption.h"
#include "backend/journal/internal.h"
#include "backend/journal/label.h"
#include "backend/journal/marker.h"
#include "backend/store/retry.h"
#include "base/cache.h"

enum {
    HEADER_USUAL_BYTES = 8192,
    HEADS_BUDGET_BYTES = 16 * 1024 * 1024,
    ORDERS_BUDGET_BYTES = 8 * 1024 * 1024,
};

struct journals *journals_new(struct store *store, const struct clock *clock, int64_t wait_ms)
{
    struct journals_shared *shared = mem_alloc(sizeof(*shared));

    *shared = (struct journals_shared){
        .retrying = {shared, store_retrying(store, clock, wait_ms), clock, wait_ms, false},
        .no_retry = {shared, store_retrying(store, clock, 0), clock, 0, false},
        .heads = cache_new(HEADS_BUDGET_BYTES),
        .key_trusted_until_ms = INT64_MIN,
        .orders = cache_new_for_epoch(ORDERS_BUDGET_BYTES, &shared->epoch),
        .losses = cache_new(HEADS_BUDGET_BYTES),
        .damaged_heads = cache_new(HEADS_BUDGET_BYTES),
        .witness_paused_until_ms = INT64_MIN,
        .empty = cache_new(HEADS_BUDGET_BYTES),
        .witnessed = cache_new(HEADS_BUDGET_BYTES),
        .witnessed_until_ms = INT64_MIN,
    };
    pthread_mutex_init(&shared->generation_mutex, NULL);
    feed_notice_init(&shared->notice);
    clock_watch_init(&shared->clock_watch, clock);
    shared->even_if_rewound = shared->retrying;
    shared->even_if_rewound.takes_rewound = true;
    return &shared->retrying;
}

void journals_free(struct journals *journals)
{
    if (journals != NULL) {
        struct journals_shared *shared = journals->shared;

        feed_notice_release(journals);
        store_free(shared->retrying.store);
        store_free(shared->no_retry.store);
        cache_free(shared->heads);
        cache_free(shared->empty);
        cache_free(shared->losses);
        cache_free(shared->damaged_heads);
        cache_free(shared->witnessed);
        cache_free(shared->orders);
        clock_watch_release(&shared->clock_watch);
        pthread_mutex_destroy(&shared->generation_mutex);
        json_decref(shared->generation_position);
        free(shared);
    }
}

struct journals *journals_no_retry(struct journals *journals)
{
    return &journals->shared->no_retry;
}

struct journals *journals_even_if_rewound(struct journals *journals)
{
    return &journals->shared->even_if_rewound;
}

bool journal_is_known_rewound(struct journals *journals, const char *journal)
{
    SCOPED(buf) loss = {0};

    return cache_get(journals->shared->losses, journal, &loss);
}

struct cache *journals_cache_new(struct journals *journals, size_t budget_bytes)
{
    return cache_new_for_epoch(budget_bytes, &journals->shared->epoch);
}

void journals_use_keys(struct journals *journals, const struct keys *keys)
{
    journals->shared->keys = keys;
}

void journals_use_listener(struct journals *journals, journal_listener *listener, void *self)
{
    journals->shared->listener = listener;
    journals->shared->listener_self = self;
}

struct clock_reading journals_read_clock(struct journals *journals)
{
    return clock_watch_read(&journals->shared->clock_watch);
}

struct backoff journals_backoff(const struct journals *journals)
{
    return backoff_start(journals->clock, journals->wait_ms);
}

struct store *journals_store(struct journals *journals)
{
    return journals->store;
}

/* An entry under a key that this node lacks is damage only if the node has the store's current key.
 * Otherwise the fault is the node's. */
static enum status decode_stored(struct journals *journals, const char *journal, int64_t number,
                                 struct span bytes, struct entry *entry, struct error *err)
{
    entry_decode(journal, number, bytes, entry);
    entry_authenticate(entry, journals->shared->keys);
    return entry->damage != NULL && entry->mac.state == MAC_NEEDS_KEY
               ? encryption_check(journals->store, journals->shared->keys, err)
               : ST_OK;
}

static enum status fetch_header(struct store *store, const char *key, size_t likely_bytes,
                                struct store_object *start, struct error *err)
{
    struct store_range range = {0, likely_bytes > 0 ? likely_bytes : HEADER_USUAL_BYTES};
    enum status status = store_get(store, key, range, start, err);

    if (status == ST_OK && start->bytes.len == range.len &&
        entry_header_is_cut(buf_span(&start->bytes))) {
        store_object_release(start);
        range.len = ENTRY_HEADER_MAX_BYTES;
        status = store_get(store, key, range, start, err);
    }
    return status;
}

enum status entry_fetch_header(struct store *store, const char *key, struct store_object *start,
                               struct error *err)
{
    return fetch_header(store, key, 0, start, err);
}

enum status journal_probe(struct journals *journals, const char *journal, int64_t number,
                          struct entry *entry, struct error *err)
{
    return journal_probe_again(journals, journal, &(struct entry){.number = number}, entry, err);
}

enum status journal_probe_again(struct journals *journals, const char *journal,
                                const struct entry *known, struct entry *entry, struct error *err)
{
    int64_t number = known->number;
    SCOPED_FREE char *key = entry_key(journal, number);
    SCOPED(store_object) start = {0};
    enum status status = fetch_header(journals->store, key, known->header.len, &start, err);

    if (status == ST_OK) {
        status = decode_stored(journals, journal, number, buf_span(&start.bytes), entry, err);
    }
    return status;
}

/* One entry that is gone is damage. A whole store that is gone is an outage. */
static enum status note_removal(struct journals *journals, const char *journal, int64_t number,
                                struct entry *entry, struct error *err)
{
    entry_release(entry);
    entry->number = number;
    entry->damage = mem_printf("%s was removed from the store", entry_label(journal, number).text);
    return journals_check_marker(journals, err);
}

enum status journal_read(struct journals *journals, const char *journal, int64_t number,
                         struct entry *entry, struct error *err)
{
    enum status status = journal_probe(journals, journal, number, entry, err);

    if (status == ST_ABSENT) {
        return note_removal(journals, journal, number, entry, err);
    }
    return status;
}

enum status journal_fetch(struct journals *journals, const char *journal, int64_t number,
                          struct entry *entry, struct store_object *object, struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, number);
    enum status status = store_get(journals->store, key, STORE_WHOLE, object, err);

    if (status == ST_ABSENT) {
        return note_removal(journals, journal, number, entry, err);
    }
    if (status == ST_OK) {
        status = decode_stored(journals, journal, number, buf_span(&object->bytes), entry, err);
    }
    return status;
}

enum status journal_read_stored(struct journals *journals, const char *journal, int64_t number,
                                struct entry *entry, struct body **body, struct error *err)
{
    SCOPED(store_object) object = {0};
    enum status status = journal_fetch(journals, journal, number, entry, &object, err);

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
