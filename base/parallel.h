/* Overlaps calls that mostly wait for a service. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "base/error.h"
#include "base/mem.h"

typedef enum status parallel_step(void *self, size_t index, struct error *err);

/* Calls `step` for each index below `count`, from a few threads, or from those of the pool in
 * force. The steps start in the order of their indexes. Once one fails no more are started, and
 * that failure is returned. */
enum status parallel_for(size_t count, parallel_step *step, void *self, struct error *err);

enum {
    PARALLEL_POOL_MAX = 128
};

/* A number of threads for work that reads a whole store. All loops under one pool share them,
 * however those are nested, so that many short loops and a single long one overlap equally well. */
struct parallel_pool {
    atomic_size_t limit; /* May change at any time, for the threads that start later. */
    atomic_size_t running;
};

/* Puts `pool` in force for this thread's loops and their steps, until the end of the enclosing
 * block. NULL leaves things as they are. */
#define PARALLEL_SCOPE(pool)                                                                       \
    __attribute__((unused)) SCOPED(parallel_scope) parallel_scope = parallel_enter(pool)

struct parallel_scope {
    struct parallel_pool *outer;
};

struct parallel_scope parallel_enter(struct parallel_pool *pool);
void parallel_scope_release(struct parallel_scope *scope);
