/* What the index has yet to look at: the states that were written, and the time of the last sweep.
 */
#include "backend/insight/index/internal.h"
#include "backend/ledger/observe.h"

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
