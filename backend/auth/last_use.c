#include "backend/auth/last_use.h"

#include <pthread.h>

#include "backend/journal/marker.h"
#include "base/text.h"
#include "base/ticker.h"
#include "base/units.h"

enum {
    TICK_MS = 5000,
    PERIOD_MS = 30 * 60 * 1000,
    STOP_WAIT_MS = 2000,
    SAVE_TRIES = 5,
    /* A record with more credentials than this is cleared of those that are gone. */
    UNPRUNED_MAX = 100,
};

/* A record is {"since": TIME, "used": {ID: TIME}}, with times in milliseconds since 1970. */
struct last_use {
    struct last_use_options options;
    struct ticker *ticker;
    _Atomic bool stopping;

    pthread_mutex_t mutex; /* Guards the rest, and is never held across other work. */
    json_t *unsaved;       /* A record. It has no `since` while there is nothing to save. */
    json_t *saved;         /* The ids that were saved in this period. NULL before the first save. */
    int64_t period_end_ms; /* A steady time. */
};

struct credential_id {
    char text[17];
};

/* From its first secret, so that it outlasts a rotation but not a revocation. */
static struct credential_id id_of(const struct token *token)
{
    struct credential_id id;

    snprintf(id.text, sizeof(id.text), "%.16s", token->record.secret_sha256);
    return id;
}

static json_t *empty_record(void)
{
    return json_pack("{s{}}", "used");
}

static json_t *used_of(const json_t *record)
{
    return json_object_get(record, "used");
}

static void merge_record(json_t *into, const json_t *from)
{
    int64_t since_ms = doc_number(from, "since", INT64_MAX);
    const char *id = NULL;
    json_t *used = NULL;

    if (since_ms < doc_number(into, "since", INT64_MAX)) {
        doc_set_number(into, "since", since_ms);
    }
    json_object_foreach (used_of(from), id, used) {
        if (json_integer_value(used) > doc_number(used_of(into), id, 0)) {
            doc_set_number(used_of(into), id, json_integer_value(used));
        }
    }
}

struct last_use *last_use_new(const struct last_use_options *options)
{
    struct last_use *uses = mem_alloc(sizeof(*uses));

    uses->options = *options;
    uses->unsaved = empty_record();
    pthread_mutex_init(&uses->mutex, NULL);
    return uses;
}

void last_use_free(struct last_use *uses)
{
    pthread_mutex_destroy(&uses->mutex);
    json_decref(uses->unsaved);
    json_decref(uses->saved);
    free(uses);
}

void last_use_begin(struct last_use *uses)
{
    pthread_mutex_lock(&uses->mutex);
    if (uses->options.records && json_object_get(uses->unsaved, "since") == NULL) {
        doc_set_number(uses->unsaved, "since", clock_wall_ms(uses->options.clock));
    }
    pthread_mutex_unlock(&uses->mutex);
}

void last_use_note(struct last_use *uses, const struct token *token)
{
    int64_t now_ms = clock_wall_ms(uses->options.clock);

    if (uses->options.records && (token->expires_ms == 0 || now_ms < token->expires_ms)) {
        pthread_mutex_lock(&uses->mutex);
        doc_set_number(used_of(uses->unsaved), id_of(token).text, now_ms);
        pthread_mutex_unlock(&uses->mutex);
        last_use_begin(uses);
    }
}

/* An object that is missing or cannot be understood gives a record that has not begun. */
static enum status fetch_record(struct store *store, struct store_object *object, json_t **record,
                                struct error *err)
{
    enum status status = store_get(store, LAST_USE_KEY, STORE_WHOLE, object, err);

    if (status != ST_OK && status != ST_ABSENT) {
        return status;
    }
    json_auto_t *stored = status == ST_OK ? doc_parse(buf_span(&object->bytes)) : NULL;
    *record = empty_record();
    if (json_is_object(used_of(stored)) && doc_number(stored, "since", 0) > 0) {
        merge_record(*record, stored);
    }
    return ST_OK;
}

static json_t *describe_id(void *unused, const struct token *token, bool in_doubt)
{
    (void)unused;
    (void)in_doubt;
    return json_string(id_of(token).text);
}

/* The lists are newer than the record, so a credential that they lack is gone. */
static enum status prune_record(struct last_use *uses, json_t *record, struct error *err)
{
    json_auto_t *ids = NULL;
    json_auto_t *logins = NULL;
    enum status status = token_cache_list(uses->options.tokens, describe_id, NULL, &ids, err);

    if (status == ST_OK) {
        status = token_cache_list(uses->options.logins, describe_id, NULL, &logins, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_t *kept = json_object();
    json_array_extend(ids, logins);
    for (size_t i = 0; i < json_array_size(ids); i++) {
        doc_copy_member(kept, used_of(record), json_string_value(json_array_get(ids, i)));
    }
    json_object_set_new(record, "used", kept);
    return ST_OK;
}

/* ST_CHANGED: another node was first. */
static enum status merge_into_store(struct last_use *uses, const json_t *notes, struct error *err)
{
    struct store *store = journals_store(journals_no_retry(uses->options.journals));
    SCOPED(store_object) object = {0};
    SCOPED(buf) text = {0};
    json_auto_t *record = NULL;
    enum status status = marker_check_whole(store, err);

    if (status == ST_OK) {
        status = fetch_record(store, &object, &record, err);
    }
    if (status == ST_OK && object.tag[0] == '\0') {
        status = journals_check_marker(journals_no_retry(uses->options.journals), err);
    }
    if (status != ST_OK) {
        return status;
    }
    merge_record(record, notes);
    if (json_object_size(used_of(record)) > UNPRUNED_MAX) {
        status = prune_record(uses, record, err);
    }
    doc_dump(record, &text);
    if (status != ST_OK || buf_equals(&object.bytes, buf_span(&text))) {
        return status;
    }
    status = object.tag[0] == '\0'
                 ? store_create(store, LAST_USE_KEY, buf_span(&text), err)
                 : store_replace(store, LAST_USE_KEY, object.tag, buf_span(&text), err);
    return status == ST_EXISTS ? ST_CHANGED : status;
}

/* Needs `mutex`. */
static bool is_save_due(struct last_use *uses)
{
    int64_t now_ms = clock_steady_ms(uses->options.clock);
    const char *id = NULL;
    json_t *used = NULL;

    if (now_ms >= uses->period_end_ms) {
        json_object_clear(uses->saved);
        uses->period_end_ms = now_ms + PERIOD_MS;
    }
    json_object_foreach (used_of(uses->unsaved), id, used) {
        if (uses->stopping || json_object_get(uses->saved, id) == NULL) {
            return true;
        }
    }
    return uses->saved == NULL && json_object_get(uses->unsaved, "since") != NULL;
}

/* Needs `mutex`. A use that came during the save stays unsaved. */
static void mark_saved(struct last_use *uses, const json_t *notes)
{
    const char *id = NULL;
    json_t *used = NULL;

    uses->saved = uses->saved != NULL ? uses->saved : json_object();
    json_object_foreach (used_of(notes), id, used) {
        json_object_set_new(uses->saved, id, json_true());
        if (json_equal(used, json_object_get(used_of(uses->unsaved), id))) {
            json_object_del(used_of(uses->unsaved), id);
        }
    }
    /* If the object is lost later, the record must not seem to reach back to this time. */
    json_object_del(uses->unsaved, "since");
    if (json_object_size(used_of(uses->unsaved)) > 0) {
        doc_set_number(uses->unsaved, "since", clock_wall_ms(uses->options.clock));
    }
}

/* After a failure the notes stay, and the next round tries again. */
void last_use_save_if_due(struct last_use *uses)
{
    enum status status = ST_CHANGED;
    struct error ignored;

    pthread_mutex_lock(&uses->mutex);
    json_auto_t *notes = is_save_due(uses) ? json_deep_copy(uses->unsaved) : NULL;
    pthread_mutex_unlock(&uses->mutex);

    for (int i = 0; notes != NULL && status == ST_CHANGED && i < SAVE_TRIES; i++) {
        status = merge_into_store(uses, notes, &ignored);
    }
    if (status == ST_OK) {
        pthread_mutex_lock(&uses->mutex);
        mark_saved(uses, notes);
        pthread_mutex_unlock(&uses->mutex);
    }
}

static void tick_saver(void *uses)
{
    last_use_save_if_due(uses);
}

void last_use_start(struct last_use *uses)
{
    uses->ticker = uses->options.records ? ticker_new(TICK_MS, tick_saver, uses) : NULL;
}

bool last_use_stop(struct last_use *uses)
{
    uses->stopping = true;
    if (uses->ticker == NULL) {
        last_use_save_if_due(uses);
        return true;
    }
    ticker_wake(uses->ticker);
    return ticker_free_within(uses->ticker, STOP_WAIT_MS);
}

enum status last_use_read(struct last_use *uses, json_t **record, struct error *err)
{
    SCOPED(store_object) object = {0};

    /* The notes are taken first, since a save moves them from memory to the store. */
    pthread_mutex_lock(&uses->mutex);
    json_auto_t *notes = json_deep_copy(uses->unsaved);
    pthread_mutex_unlock(&uses->mutex);

    enum status status = fetch_record(journals_store(uses->options.journals), &object, record, err);
    /* Rotating and signing out list the credentials, and must work without this object. */
    if (status == ST_DAMAGED || status == ST_FAILED) {
        *record = empty_record();
    } else if (status != ST_OK) {
        return status;
    }
    merge_record(*record, notes);
    if (json_object_get(*record, "since") == NULL) {
        doc_set_number(*record, "since", clock_wall_ms(uses->options.clock));
        last_use_begin(uses);
    }
    return ST_OK;
}

void last_use_describe(const json_t *record, const struct token *token, json_t *view)
{
    int64_t used_ms = doc_number(used_of(record), id_of(token).text, 0);
    int64_t since_ms = doc_number(record, "since", 0);
    int64_t made_ms = 0;

    units_parse_time(doc_text(view, "time", ""), &made_ms);
    if (used_ms > 0) {
        doc_set_time(view, "last_used", used_ms);
        doc_set_time(view, "unused_since", used_ms);
    } else {
        doc_set_time(view, "unused_since", made_ms > since_ms ? made_ms : since_ms);
    }
}
