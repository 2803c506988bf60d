/* The thread that fills the index, so that queries seldom have to. */
#include <sys/resource.h>
#include <unistd.h>

#include "backend/insight/index/internal.h"

enum {
    /* It rests between rounds, so the writes of one apply are mostly taken in together. */
    REST_MS = 1000,
    RESTS_MAX = 10,
    ROUND_MS = 1000,
    RETRY_MS = 30000,
    /* Not the lowest: queries wait while it holds the database. */
    NICENESS = 10,
};

static int64_t marks_now(struct index *index)
{
    pthread_mutex_lock(&index->mutex);
    int64_t marks = index->marks;
    pthread_mutex_unlock(&index->mutex);
    return marks;
}

/* Writes come first: it rests until they pause, or have gone on for long. */
static bool has_rested_enough(struct index *index)
{
    struct worker *worker = &index->worker;
    int64_t marks = marks_now(index);
    bool enough = marks == worker->marks || ++worker->rests == RESTS_MAX;

    worker->marks = marks;
    if (enough) {
        worker->rests = 0;
    }
    return enough;
}

static struct effort start_unasked(struct index *index, int64_t limit_ms)
{
    struct effort effort = effort_start(index, FAILURES_NOT_RETRIED, limit_ms);

    effort.unasked = true;
    return effort;
}

static bool sweep(struct index *index)
{
    struct error ignored; /* The next query tries again. */

    track_follow_variables(index, &ignored);

    struct effort effort = start_unasked(index, 0);
    struct sweep started = index_sweep_now(index);
    json_auto_t *names = NULL;
    json_auto_t *left = json_array();
    struct error err;

    if (track_names(&effort, NULL, &names, &err) != ST_OK) {
        return false;
    }
    catalog_catch_up(&effort, names, left);
    pthread_mutex_lock(&index->mutex);
    index->swept = started;
    pthread_mutex_unlock(&index->mutex);
    return true;
}

/* A state that fails is left to the next sweep, and one that takes long goes to the back. */
static void compare_backlog(struct index *index)
{
    struct effort effort = start_unasked(index, ROUND_MS);
    json_auto_t *names = backlog_copy(index, index->uncompared);

    for (void *at = json_object_iter(names); at != NULL && !effort_is_over(&effort);
         at = json_object_iter_next(names, at)) {
        const char *name = json_object_iter_key(at);
        SCOPED(track) track = {0};
        struct error err;

        pthread_mutex_lock(&index->mutex);
        json_object_del(index->uncompared, name);
        pthread_mutex_unlock(&index->mutex);
        if (track_open_versions(&effort, name, &track, &err) == ST_OK &&
            !effort_passes_over(&effort, &track) &&
            net_changes_catch_up(&effort, &track, track.head.number, &err) == ST_OK &&
            changes_catch_up(&effort, &track, 1, track.head.number, &err) == ST_OK &&
            track.compared < track.head.number) {
            backlog_add(index, index->uncompared, name);
        }
    }
}

/* False if some state failed. */
static bool catalog_backlog(struct index *index)
{
    struct effort effort = start_unasked(index, 0);
    json_auto_t *names = backlog_copy(index, index->uncatalogued);
    json_auto_t *left = json_array();

    catalog_catch_up(&effort, names, left);
    return json_array_size(left) == 0;
}

static void run_round(struct index *index)
{
    struct worker *worker = &index->worker;
    int64_t retry_ms = index->sweep_ms < RETRY_MS ? index->sweep_ms : RETRY_MS;
    struct sweep last;

    if (clock_steady_ms(index->clock) >= worker->scrub_after_ms && db_scrub(index->db)) {
        worker->scrub_after_ms = clock_steady_ms(index->clock) + retry_ms;
    }
    if (!has_rested_enough(index)) {
        return;
    }
    /* On Linux this is for one thread, and those that it starts. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
    if (clock_steady_ms(index->clock) >= worker->sweep_after_ms &&
        !index_last_sweep(index, index->sweep_ms, &last)) {
        int64_t pause_ms = sweep(index) ? retry_ms / 2 : retry_ms;

        worker->sweep_after_ms = clock_steady_ms(index->clock) + pause_ms;
    }
    compare_backlog(index);
    if (clock_steady_ms(index->clock) >= worker->catalog_after_ms && !catalog_backlog(index)) {
        worker->catalog_after_ms = clock_steady_ms(index->clock) + retry_ms;
    }
    worker->marks = marks_now(index);
}

static void tick(void *self)
{
    struct index *index = self;
    struct budget_account *account = budget_account_new(index->budget, BUDGET_QUERY);

    {
        BUDGET_SCOPE(account);

        run_round(index);
    }
    budget_account_free(account);
}

struct ticker *worker_start(struct index *index)
{
    index->worker = (struct worker){.sweep_after_ms = INT64_MIN, .catalog_after_ms = INT64_MIN};
    return ticker_new(REST_MS, tick, index);
}
