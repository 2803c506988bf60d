#include "base/prefetch.h"

#include <errno.h>
#include <semaphore.h>
#include <string.h>

#include "base/budget.h"
#include "base/buf.h"

enum {
    PIECE_BYTES = 128 * 1024,
    PIECES = 4,
};

/* A ring of pieces. The thread fills them in turn, and an empty one ends the stream. */
struct prefetch {
    prefetch_source *source;
    void *self;
    pthread_t thread;
    char *ring;
    struct span pieces[PIECES];
    sem_t free_pieces;
    sem_t filled_pieces;
    _Atomic bool stopping;

    /* Only the reader uses these. */
    size_t taken;       /* Pieces, ever. */
    struct span unread; /* Of the piece that was taken last. */
    bool ended;
};

static void await_piece(sem_t *pieces)
{
    while (sem_wait(pieces) != 0 && errno == EINTR) {
    }
}

static void *fill_pieces(void *self)
{
    struct prefetch *prefetch = self;

    for (size_t at = 0, len = 1; len > 0; at = (at + 1) % PIECES) {
        char *room = prefetch->ring + at * PIECE_BYTES;

        await_piece(&prefetch->free_pieces);
        len = prefetch->stopping ? 0 : prefetch->source(prefetch->self, room, PIECE_BYTES);
        prefetch->pieces[at] = (struct span){room, len};
        sem_post(&prefetch->filled_pieces);
    }
    return NULL;
}

static void prefetch_destroy(struct prefetch *prefetch)
{
    sem_destroy(&prefetch->free_pieces);
    sem_destroy(&prefetch->filled_pieces);
    free(prefetch->ring);
    free(prefetch);
}

struct prefetch *prefetch_new(prefetch_source *source, void *self)
{
    struct prefetch *prefetch = mem_alloc(sizeof(*prefetch));

    prefetch->source = source;
    prefetch->self = self;
    prefetch->ring = mem_resize(NULL, PIECES, PIECE_BYTES);
    sem_init(&prefetch->free_pieces, 0, PIECES);
    sem_init(&prefetch->filled_pieces, 0, 0);
    if (!budget_start_thread(&prefetch->thread, fill_pieces, prefetch)) {
        prefetch_destroy(prefetch);
        return NULL;
    }
    return prefetch;
}

void prefetch_free(struct prefetch *prefetch)
{
    if (prefetch != NULL) {
        prefetch->stopping = true;
        sem_post(&prefetch->free_pieces);
        pthread_join(prefetch->thread, NULL);
        prefetch_destroy(prefetch);
    }
}

size_t prefetch_read(struct prefetch *prefetch, char *room, size_t len)
{
    size_t filled = 0;

    while (filled < len && !prefetch->ended) {
        if (prefetch->unread.len == 0) {
            await_piece(&prefetch->filled_pieces);
            prefetch->unread = prefetch->pieces[prefetch->taken++ % PIECES];
            prefetch->ended = prefetch->unread.len == 0;
        }
        struct span part = span_slice(prefetch->unread, 0, len - filled);
        memcpy(room + filled, part.data, part.len);
        filled += part.len;
        prefetch->unread = span_slice(prefetch->unread, part.len, SIZE_MAX);
        if (prefetch->unread.len == 0) {
            sem_post(&prefetch->free_pieces);
        }
    }
    return filled;
}
