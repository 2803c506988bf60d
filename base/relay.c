#include "base/relay.h"

#include <pthread.h>
#include <string.h>

enum {
    PIECE_BYTES = 64 * 1024,
    PIECES = 8,
    /* Below this, starting a thread costs more than it saves. */
    SHORT_STREAM_BYTES = 96 * 1024,
};

struct relay {
    void (*take)(void *self, struct span bytes);
    void *self;
    size_t passed_directly;
    char *ring; /* NULL until the thread runs. */
    size_t filling_len;
    pthread_t thread;

    pthread_mutex_t mutex;
    pthread_cond_t moved;
    size_t lens[PIECES];
    size_t handed; /* Pieces, ever. */
    size_t taken;
    bool ended;
};

static char *piece(const struct relay *relay, size_t number)
{
    return relay->ring + number % PIECES * PIECE_BYTES;
}

static void *take_pieces(void *argument)
{
    struct relay *relay = argument;

    pthread_mutex_lock(&relay->mutex);
    while (relay->taken < relay->handed || !relay->ended) {
        if (relay->taken == relay->handed) {
            pthread_cond_wait(&relay->moved, &relay->mutex);
            continue;
        }
        struct span bytes = {piece(relay, relay->taken), relay->lens[relay->taken % PIECES]};
        pthread_mutex_unlock(&relay->mutex);
        relay->take(relay->self, bytes);
        pthread_mutex_lock(&relay->mutex);
        relay->taken++;
        pthread_cond_signal(&relay->moved);
    }
    pthread_mutex_unlock(&relay->mutex);
    return NULL;
}

struct relay *relay_new(void (*take)(void *self, struct span bytes), void *self)
{
    struct relay *relay = mem_alloc(sizeof(*relay));

    relay->take = take;
    relay->self = self;
    pthread_mutex_init(&relay->mutex, NULL);
    pthread_cond_init(&relay->moved, NULL);
    return relay;
}

/* Where no thread can be had, the caller does the work. */
static bool start(struct relay *relay)
{
    relay->ring = mem_resize(NULL, PIECES, PIECE_BYTES);
    if (pthread_create(&relay->thread, NULL, take_pieces, relay) != 0) {
        free(relay->ring);
        relay->ring = NULL;
    }
    return relay->ring != NULL;
}

/* Returns once the next piece is free to be filled. */
static void hand_over(struct relay *relay, bool last)
{
    pthread_mutex_lock(&relay->mutex);
    relay->lens[relay->handed++ % PIECES] = relay->filling_len;
    relay->ended = last;
    pthread_cond_signal(&relay->moved);
    while (relay->handed - relay->taken == PIECES) {
        pthread_cond_wait(&relay->moved, &relay->mutex);
    }
    pthread_mutex_unlock(&relay->mutex);
    relay->filling_len = 0;
}

void relay_add(struct relay *relay, struct span bytes)
{
    if (relay->ring == NULL &&
        (relay->passed_directly + bytes.len <= SHORT_STREAM_BYTES || !start(relay))) {
        relay->passed_directly += bytes.len;
        relay->take(relay->self, bytes);
        return;
    }
    while (bytes.len > 0) {
        struct span part = span_slice(bytes, 0, PIECE_BYTES - relay->filling_len);

        memcpy(piece(relay, relay->handed) + relay->filling_len, part.data, part.len);
        relay->filling_len += part.len;
        bytes = span_slice(bytes, part.len, SIZE_MAX);
        if (relay->filling_len == PIECE_BYTES) {
            hand_over(relay, false);
        }
    }
}

void relay_free(struct relay *relay)
{
    if (relay == NULL) {
        return;
    }
    if (relay->ring != NULL) {
        hand_over(relay, true);
        pthread_join(relay->thread, NULL);
    }
    pthread_cond_destroy(&relay->moved);
    pthread_mutex_destroy(&relay->mutex);
    free(relay->ring);
    free(relay);
}
