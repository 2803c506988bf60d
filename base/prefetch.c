#include "base/prefetch.h"

#include <string.h>

#include "base/buf.h"
#include "base/thread.h"

enum {
    PIECE_BYTES = 64 * 1024,
    PIECES = 8,
};

struct prefetch {
    prefetch_source *source;
    void *self;
    char *ring;
    pthread_t thread;
    struct span unread; /* Of the piece that is being emptied. */

    pthread_mutex_t mutex;
    pthread_cond_t moved;
    size_t lens[PIECES];
    size_t filled; /* Pieces, ever. */
    size_t emptied;
    bool ended; /* By the source, or by prefetch_free. */
};

static char *piece(const struct prefetch *prefetch, size_t number)
{
    return prefetch->ring + number % PIECES * PIECE_BYTES;
}

static void *fill_pieces(void *self)
{
    struct prefetch *prefetch = self;

    pthread_mutex_lock(&prefetch->mutex);
    while (!prefetch->ended) {
        if (prefetch->filled - prefetch->emptied == PIECES) {
            pthread_cond_wait(&prefetch->moved, &prefetch->mutex);
            continue;
        }
        pthread_mutex_unlock(&prefetch->mutex);
        size_t len =
            prefetch->source(prefetch->self, piece(prefetch, prefetch->filled), PIECE_BYTES);
        pthread_mutex_lock(&prefetch->mutex);
        if (len > 0) {
            prefetch->lens[prefetch->filled++ % PIECES] = len;
        } else {
            prefetch->ended = true;
        }
        pthread_cond_signal(&prefetch->moved);
    }
    pthread_mutex_unlock(&prefetch->mutex);
    return NULL;
}

static void prefetch_destroy(struct prefetch *prefetch)
{
    pthread_cond_destroy(&prefetch->moved);
    pthread_mutex_destroy(&prefetch->mutex);
    free(prefetch->ring);
    free(prefetch);
}

struct prefetch *prefetch_new(prefetch_source *source, void *self)
{
    struct prefetch *prefetch = mem_alloc(sizeof(*prefetch));

    prefetch->source = source;
    prefetch->self = self;
    prefetch->ring = mem_resize(NULL, PIECES, PIECE_BYTES);
    pthread_mutex_init(&prefetch->mutex, NULL);
    pthread_cond_init(&prefetch->moved, NULL);
    if (!thread_start(&prefetch->thread, fill_pieces, prefetch)) {
        prefetch_destroy(prefetch);
        return NULL;
    }
    return prefetch;
}

void prefetch_free(struct prefetch *prefetch)
{
    if (prefetch == NULL) {
        return;
    }
    pthread_mutex_lock(&prefetch->mutex);
    prefetch->ended = true;
    pthread_cond_signal(&prefetch->moved);
    pthread_mutex_unlock(&prefetch->mutex);
    pthread_join(prefetch->thread, NULL);
    prefetch_destroy(prefetch);
}

/* Empty at the stream's end. */
static struct span await_piece(struct prefetch *prefetch)
{
    struct span bytes = {piece(prefetch, prefetch->emptied), 0};

    pthread_mutex_lock(&prefetch->mutex);
    while (prefetch->emptied == prefetch->filled && !prefetch->ended) {
        pthread_cond_wait(&prefetch->moved, &prefetch->mutex);
    }
    if (prefetch->emptied < prefetch->filled) {
        bytes.len = prefetch->lens[prefetch->emptied % PIECES];
    }
    pthread_mutex_unlock(&prefetch->mutex);
    return bytes;
}

static void give_back_piece(struct prefetch *prefetch)
{
    pthread_mutex_lock(&prefetch->mutex);
    /* Waking a thread costs both, so it sleeps on until it has several pieces to fill. */
    if (prefetch->filled - ++prefetch->emptied <= PIECES / 2) {
        pthread_cond_signal(&prefetch->moved);
    }
    pthread_mutex_unlock(&prefetch->mutex);
}

size_t prefetch_read(struct prefetch *prefetch, char *room, size_t len)
{
    size_t filled = 0;

    while (filled < len) {
        if (prefetch->unread.len == 0) {
            prefetch->unread = await_piece(prefetch);
        }
        struct span part = span_slice(prefetch->unread, 0, len - filled);
        if (part.len == 0) {
            break;
        }
        memcpy(room + filled, part.data, part.len);
        filled += part.len;
        prefetch->unread = span_slice(prefetch->unread, part.len, SIZE_MAX);
        if (prefetch->unread.len == 0) {
            give_back_piece(prefetch);
        }
    }
    return filled;
}
