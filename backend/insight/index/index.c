#include "backend/insight/index/internal.h"
#include "backend/insight/index/slot.h"
#include "backend/ledger/observe.h"

enum {
    /* Splitting a state takes memory of about half its size, and comparing takes two. */
    UNASKED_MAX_BYTES = 64 * 1024 * 1024,
    ATTEMPTS_MAX = 5,
    STOP_WAIT_MS = 2000
};

struct effort effort_start(struct index *index, struct ledger *ledger, int64_t limit_ms)
{
    int64_t deadline_ms = limit_ms == 0 ? INT64_MAX : clock_steady_ms(index->clock) + limit_ms;

    return (struct effort){.index = index, .ledger = ledger, .deadline_ms = deadline_ms};
}

bool effort_passes_over(const struct effort *effort, const struct track *track)
{
    return effort->unasked && doc_number(track->head.record, "size", 0) > UNASKED_MAX_BYTES;
}

bool effort_is_over(const struct effort *effort)
{
    return effort->index->stopping || clock_steady_ms(effort->index->clock) >= effort->deadline_ms;
}

enum status index_answer(struct index *index, index_attempt *attempt, const void *query,
                         json_t **reply, struct error *err)
{
    for (int i = 0; i < ATTEMPTS_MAX; i++) {
        int64_t epoch = db_epoch(index->db);
        json_auto_t *answer = NULL;
        enum status status = attempt(index, query, &answer, err);

        if (db_epoch(index->db) == epoch) {
            *reply = status == ST_OK ? json_incref(answer) : NULL;
            return status;
        }
    }
    return error_set(err, ST_UNAVAILABLE,
                     "the index keeps failing. Try again, and see the server's log for the cause");
}

void backlog_add(struct index *index, json_t *backlog, const char *name)
{
    pthread_mutex_lock(&index->mutex);
    if (index->sweep_ms > 0) {
        doc_set_number(backlog, name, ++index->marks);
    }
    pthread_mutex_unlock(&index->mutex);
}

json_t *backlog_copy(struct index *index, const json_t *backlog)
{
    pthread_mutex_lock(&index->mutex);
    json_t *copy = mem_check(json_deep_copy(backlog));
    pthread_mutex_unlock(&index->mutex);
    return copy;
}

void backlog_remove(struct index *index, json_t *backlog, const json_t *copy, const char *name)
{
    pthread_mutex_lock(&index->mutex);
    if (doc_number(backlog, name, 0) == doc_number(copy, name, 0)) {
        json_object_del(backlog, name);
    }
    pthread_mutex_unlock(&index->mutex);
}

struct sweep index_sweep_now(struct index *index)
{
    struct sweep now = {clock_wall_ms(index->clock), clock_steady_ms(index->clock),
                        db_epoch(index->db), 0};

    pthread_mutex_lock(&index->mutex);
    now.missed = index->observer == NULL ? 0 : observer_missed(index->observer);
    pthread_mutex_unlock(&index->mutex);
    return now;
}

bool index_last_sweep(struct index *index, int64_t age_max_ms, struct sweep *sweep)
{
    struct sweep now = index_sweep_now(index);

    pthread_mutex_lock(&index->mutex);
    *sweep = index->swept;
    pthread_mutex_unlock(&index->mutex);
    return sweep->epoch == now.epoch && sweep->missed == now.missed &&
           now.steady_ms - sweep->steady_ms < age_max_ms;
}

/* Events count too: a purge may be of the version that this node still takes for the head. */
static void note_commit(void *self, const struct commit *commit)
{
    struct index *index = self;

    backlog_add(index, index->uncatalogued, commit->name->text);
    if (commit->is_version) {
        backlog_add(index, index->uncompared, commit->name->text);
    }
}

struct index *index_new(const struct index_options *options)
{
    struct index *index = mem_alloc(sizeof(*index));
    struct db_options db = options->db;

    if (ledger_options_of(options->ledger)->keys != NULL && db.folder != NULL) {
        slots_remove(db.folder, db.store_id);
        db.folder = NULL;
    }
    *index = (struct index){
        .ledger = options->ledger,
        .no_retry = ledger_new_no_retry(options->ledger),
        .clock = ledger_options_of(options->ledger)->clock,
        .db = db_new(&db),
        .sweep_ms = options->sweep_ms,
        .catch_up_ms = options->catch_up_ms,
        .uncatalogued = json_object(),
        .uncompared = json_object(),
    };
    pthread_mutex_init(&index->mutex, NULL);
    pthread_mutex_init(&index->splitting, NULL);
    if (index->sweep_ms > 0) {
        index->observer = ledger_observe(index->ledger, note_commit, index);
        index->ticker = worker_start(index);
    }
    return index;
}

static bool stop_thread(struct index *index)
{
    index->stopping = true;
    bool ended = ticker_free_within(index->ticker, STOP_WAIT_MS);

    pthread_mutex_lock(&index->mutex);
    struct observer *observer = index->observer;
    index->observer = NULL;
    pthread_mutex_unlock(&index->mutex);
    observer_free(observer);
    return ended;
}

bool index_free(struct index *index)
{
    if (index == NULL) {
        return true;
    }
    if (index->sweep_ms > 0 && !stop_thread(index)) {
        return false;
    }
    db_free(index->db);
    ledger_free(index->no_retry);
    json_decref(index->uncatalogued);
    json_decref(index->uncompared);
    pthread_mutex_destroy(&index->mutex);
    pthread_mutex_destroy(&index->splitting);
    free(index);
    return true;
}
