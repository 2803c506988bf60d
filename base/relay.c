#include "base/relay.h"

#include <assert.h>
#include <string.h>

#include "base/thread.h"

enum {
    PIECE_BYTES = 64 * 1024,
    PIECES = 8,
    EARLY_BACKLOG_PIECES = 2,
};

struct progress {
    size_t taken; /* Pieces, ever. */
    bool busy;
};

struct relay {
    struct relay_stage stages[RELAY_STAGES_MAX];
    size_t count;
    struct buf pieces[PIECES];
    bool filling; /* The piece after those that were handed over. */
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t mutex;
    pthread_cond_t moved;
    struct progress progress[RELAY_STAGES_MAX];
    size_t handed; /* Pieces, ever. */
    bool ended;    /* By an empty piece, or by relay_free. */
};

struct relay *relay_new(const struct relay_stage *stages, size_t count)
{
    struct relay *relay = mem_alloc(sizeof(*relay));

    assert(count <= RELAY_STAGES_MAX);
    memcpy(relay->stages, stages, count * sizeof(*stages));
    relay->count = count;
    pthread_mutex_init(&relay->mutex, NULL);
    pthread_cond_init(&relay->moved, NULL);
    return relay;
}

/* How many pieces the slowest stage has yet to take. With the mutex held, as are the next two. */
static size_t backlog(const struct relay *relay)
{
    size_t most = 0;

    for (size_t i = 0; i < relay->count; i++) {
        size_t behind = relay->handed - relay->progress[i].taken;

        most = behind > most ? behind : most;
    }
    return most;
}

static void run_stage(struct relay *relay, size_t index)
{
    const struct relay_stage *stage = &relay->stages[index];
    struct progress *progress = &relay->progress[index];
    struct span bytes = buf_span(&relay->pieces[progress->taken % PIECES]);

    progress->busy = true;
    pthread_mutex_unlock(&relay->mutex);
    if (bytes.len > 0) {
        stage->take(stage->self, bytes);
    } else if (stage->end != NULL) {
        stage->end(stage->self);
    }
    pthread_mutex_lock(&relay->mutex);
    progress->busy = false;
    progress->taken++;
    pthread_cond_signal(&relay->moved);
}

/* False if no stage is free and has work. The threads look from opposite ends, so that a stage's
 * tables mostly stay in one processor's cache. */
static bool work(struct relay *relay, bool from_last)
{
    for (size_t i = 0; i < relay->count; i++) {
        size_t index = from_last ? relay->count - 1 - i : i;

        if (!relay->progress[index].busy && relay->progress[index].taken < relay->handed) {
            run_stage(relay, index);
            return true;
        }
    }
    return false;
}

static void *help(void *self)
{
    struct relay *relay = self;

    pthread_mutex_lock(&relay->mutex);
    for (;;) {
        while (work(relay, false)) {
        }
        if (relay->ended) {
            break;
        }
        pthread_cond_wait(&relay->moved, &relay->mutex);
    }
    pthread_mutex_unlock(&relay->mutex);
    return NULL;
}

static void work_down_to(struct relay *relay, size_t pieces)
{
    pthread_mutex_lock(&relay->mutex);
    while (backlog(relay) > pieces) {
        if (!work(relay, true)) {
            pthread_cond_wait(&relay->moved, &relay->mutex);
        }
    }
    pthread_mutex_unlock(&relay->mutex);
}

/* Until the pieces are first used up, the caller would only wait for its source. Later, it keeps
 * them full instead, so that the second thread never runs dry. */
static void work_early(struct relay *relay)
{
    pthread_mutex_lock(&relay->mutex);
    while (backlog(relay) > EARLY_BACKLOG_PIECES && work(relay, true)) {
    }
    pthread_mutex_unlock(&relay->mutex);
}

static struct buf *piece_to_fill(struct relay *relay)
{
    struct buf *piece = &relay->pieces[relay->handed % PIECES];

    if (!relay->filling) {
        work_down_to(relay, PIECES - 1);
        buf_truncate(piece, 0);
        relay->filling = true;
    }
    return piece;
}

static void hand_over(struct relay *relay)
{
    relay->filling = false;
    pthread_mutex_lock(&relay->mutex);
    relay->ended = relay->pieces[relay->handed++ % PIECES].len == 0;
    pthread_mutex_unlock(&relay->mutex);
    pthread_cond_signal(&relay->moved);
}

void relay_add(struct relay *relay, struct span bytes)
{
    while (bytes.len > 0) {
        struct buf *piece = piece_to_fill(relay);
        struct span part = span_slice(bytes, 0, PIECE_BYTES - piece->len);

        buf_reserve(piece, PIECE_BYTES - piece->len);
        buf_add(piece, part);
        bytes = span_slice(bytes, part.len, SIZE_MAX);
        if (piece->len == PIECE_BYTES) {
            hand_over(relay);
            if (relay->handed == 1) {
                relay->has_thread = thread_start_beside(&relay->thread, help, relay);
            } else if (relay->handed <= PIECES) {
                work_early(relay);
            }
        }
    }
}

static void dismiss_thread(struct relay *relay)
{
    if (relay->has_thread) {
        pthread_mutex_lock(&relay->mutex);
        relay->ended = true;
        pthread_mutex_unlock(&relay->mutex);
        pthread_cond_signal(&relay->moved);
        pthread_join(relay->thread, NULL);
    }
}

void relay_finish(struct relay *relay)
{
    if (relay->filling) {
        hand_over(relay);
    }
    piece_to_fill(relay);
    hand_over(relay);
    work_down_to(relay, 0);
}

void relay_free(struct relay *relay)
{
    if (relay == NULL) {
        return;
    }
    dismiss_thread(relay);
    for (size_t i = 0; i < PIECES; i++) {
        buf_release(&relay->pieces[i]);
    }
    pthread_cond_destroy(&relay->moved);
    pthread_mutex_destroy(&relay->mutex);
    free(relay);
}
