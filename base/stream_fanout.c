#include "base/stream_fanout.h"

#include <assert.h>
#include <string.h>

#include "base/budget.h"

enum {
    PIECE_BYTES = 64 * 1024,
    PIECES = 8,
};

struct progress {
    size_t taken; /* Pieces, ever. */
    bool busy;
};

struct fanout {
    struct fanout_stage stages[FANOUT_STAGES_MAX];
    size_t count;
    struct buf pieces[PIECES];
    bool filling; /* The piece after those that were handed over. */
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t mutex;
    pthread_cond_t moved;
    struct progress progress[FANOUT_STAGES_MAX];
    size_t handed; /* Pieces, ever. */
    bool ended;    /* By an empty piece, or by fanout_free. */
};

struct fanout *fanout_new(const struct fanout_stage *stages, size_t count)
{
    struct fanout *fanout = mem_alloc(sizeof(*fanout));

    assert(count <= FANOUT_STAGES_MAX);
    memcpy(fanout->stages, stages, count * sizeof(*stages));
    fanout->count = count;
    pthread_mutex_init(&fanout->mutex, NULL);
    pthread_cond_init(&fanout->moved, NULL);
    return fanout;
}

/* How many pieces the slowest stage has yet to take. With the mutex held, as are the next two. */
static size_t backlog(const struct fanout *fanout)
{
    size_t most = 0;

    for (size_t i = 0; i < fanout->count; i++) {
        size_t behind = fanout->handed - fanout->progress[i].taken;

        most = behind > most ? behind : most;
    }
    return most;
}

static void run_stage(struct fanout *fanout, size_t index)
{
    const struct fanout_stage *stage = &fanout->stages[index];
    struct progress *progress = &fanout->progress[index];
    struct span bytes = buf_span(&fanout->pieces[progress->taken % PIECES]);

    progress->busy = true;
    pthread_mutex_unlock(&fanout->mutex);
    if (bytes.len > 0) {
        stage->take(stage->self, bytes);
    } else if (stage->end != NULL) {
        stage->end(stage->self);
    }
    pthread_mutex_lock(&fanout->mutex);
    progress->busy = false;
    progress->taken++;
    pthread_cond_signal(&fanout->moved);
}

/* False if no stage is free and has work. The threads look from opposite ends, so that a stage's
 * tables mostly stay in one processor's cache. */
static bool run_free_stage(struct fanout *fanout, bool from_last)
{
    for (size_t i = 0; i < fanout->count; i++) {
        size_t index = from_last ? fanout->count - 1 - i : i;

        if (!fanout->progress[index].busy && fanout->progress[index].taken < fanout->handed) {
            run_stage(fanout, index);
            return true;
        }
    }
    return false;
}

static void *fanout_thread(void *self)
{
    struct fanout *fanout = self;

    pthread_mutex_lock(&fanout->mutex);
    for (;;) {
        while (run_free_stage(fanout, false)) {
        }
        if (fanout->ended) {
            break;
        }
        pthread_cond_wait(&fanout->moved, &fanout->mutex);
    }
    pthread_mutex_unlock(&fanout->mutex);
    return NULL;
}

static void work_down_to(struct fanout *fanout, size_t pieces)
{
    pthread_mutex_lock(&fanout->mutex);
    while (backlog(fanout) > pieces) {
        if (!run_free_stage(fanout, true)) {
            pthread_cond_wait(&fanout->moved, &fanout->mutex);
        }
    }
    pthread_mutex_unlock(&fanout->mutex);
}

static struct buf *piece_to_fill(struct fanout *fanout)
{
    struct buf *piece = &fanout->pieces[fanout->handed % PIECES];

    if (!fanout->filling) {
        work_down_to(fanout, PIECES - 1);
        buf_truncate(piece, 0);
        fanout->filling = true;
    }
    return piece;
}

static void hand_over(struct fanout *fanout)
{
    fanout->filling = false;
    pthread_mutex_lock(&fanout->mutex);
    fanout->ended = fanout->pieces[fanout->handed++ % PIECES].len == 0;
    pthread_mutex_unlock(&fanout->mutex);
    pthread_cond_signal(&fanout->moved);
}

void fanout_add(struct fanout *fanout, struct span bytes)
{
    while (bytes.len > 0) {
        struct buf *piece = piece_to_fill(fanout);
        struct span part = span_slice(bytes, 0, PIECE_BYTES - piece->len);

        buf_reserve(piece, PIECE_BYTES - piece->len);
        buf_add(piece, part);
        bytes = span_slice(bytes, part.len, SIZE_MAX);
        if (piece->len == PIECE_BYTES) {
            hand_over(fanout);
            if (fanout->handed == 1) {
                fanout->has_thread = budget_start_thread(&fanout->thread, fanout_thread, fanout);
            }
        }
    }
}

static void stop_thread(struct fanout *fanout)
{
    if (fanout->has_thread) {
        pthread_mutex_lock(&fanout->mutex);
        fanout->ended = true;
        pthread_mutex_unlock(&fanout->mutex);
        pthread_cond_signal(&fanout->moved);
        pthread_join(fanout->thread, NULL);
    }
}

void fanout_finish(struct fanout *fanout)
{
    if (fanout->filling) {
        hand_over(fanout);
    }
    piece_to_fill(fanout);
    hand_over(fanout);
    work_down_to(fanout, 0);
}

void fanout_free(struct fanout *fanout)
{
    if (fanout == NULL) {
        return;
    }
    stop_thread(fanout);
    for (size_t i = 0; i < PIECES; i++) {
        buf_release(&fanout->pieces[i]);
    }
    pthread_cond_destroy(&fanout->moved);
    pthread_mutex_destroy(&fanout->mutex);
    free(fanout);
}
