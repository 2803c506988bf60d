#include "backend/insight/index/internal.h"
#include "backend/insight/index/slot.h"
#include "backend/ledger/observe.h"

enum {
    STOP_WAIT_MS = 2000
};

/* Events count too: a purge may be of the version that this node still takes for the head. */
static void note_commit(void *self, const struct commit *commit)
{
    struct index *index = self;

    if (commit->is_of_safeguards) {
        return;
    }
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
        .clock = ledger_options_of(options->ledger)->clock,
        .budget = options->budget,
        .db = db_new(&db),
        .sweep_ms = options->sweep_ms,
        .catch_up_ms = options->catch_up_ms,
        .variables = options->variables,
        .uncatalogued = json_object(),
        .uncompared = json_object(),
        .variable_revisions = json_object(),
    };
    pthread_mutex_init(&index->mutex, NULL);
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
    json_decref(index->uncatalogued);
    json_decref(index->uncompared);
    json_decref(index->variable_revisions);
    pthread_mutex_destroy(&index->mutex);
    free(index);
    return true;
}
