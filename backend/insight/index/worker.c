/* The thread that fills the index, so that queries seldom have to. */
#include <sys/resource.h>
#include <unistd.h>

#include "backend/insight/index/internal.h"

enum {
    /* It rests between rounds, so the writes of one apply are mostly taken in together. */
    REST_S = 1,
    RESTS_MAX = 10,
    ROUND_MS = 1000,
    RETRY_MS = 30000,
    /* Not the lowest: queries wait while it holds the database. */
    NICENESS = 10,
};

/* False when it is to stop. */
static bool rest(struct index *index)
{
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += REST_S;
    pthread_mutex_lock(&index->mutex);
    while (!index->stopping &&
           pthread_cond_timedwait(&index->stop_asked, &index->mutex, &until) == 0) {
    }
    pthread_mutex_unlock(&index->mutex);
    return !index->stopping;
}

static int64_t marks_now(struct index *index)
{
    pthread_mutex_lock(&index->mutex);
    int64_t marks = index->marks;
    pthread_mutex_unlock(&index->mutex);
    return marks;
}

/* Writes come first: it rests until they pause, or have gone on for long. */
static bool await_lull(struct index *index)
{
    for (int rests = 1;; rests++) {
        int64_t marks = marks_now(index);

        if (!rest(index)) {
            return false;
        }
        if (marks_now(index) == marks || rests == RESTS_MAX) {
            return true;
        }
    }
}

static struct effort start_unasked(struct index *index, int64_t limit_ms)
{
    struct effort effort = effort_start(index, index->hasty, limit_ms);

    effort.unasked = true;
    return effort;
}

static bool sweep(struct index *index)
{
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

void *worker_run(void *self)
{
    struct index *index = self;
    int64_t retry_ms = index->sweep_ms < RETRY_MS ? index->sweep_ms : RETRY_MS;
    int64_t sweep_after_ms = INT64_MIN;
    int64_t catalog_after_ms = INT64_MIN;

    /* On Linux this is for one thread, and those that it starts. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), NICENESS);
    while (await_lull(index)) {
        struct sweep last;

        if (clock_steady_ms(index->clock) >= sweep_after_ms &&
            !index_last_sweep(index, index->sweep_ms, &last)) {
            int64_t pause_ms = sweep(index) ? retry_ms / 2 : retry_ms;

            sweep_after_ms = clock_steady_ms(index->clock) + pause_ms;
        }
        compare_backlog(index);
        if (clock_steady_ms(index->clock) >= catalog_after_ms && !catalog_backlog(index)) {
            catalog_after_ms = clock_steady_ms(index->clock) + retry_ms;
        }
    }
    return NULL;
}
