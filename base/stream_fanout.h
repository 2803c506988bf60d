/* Passes a stream of bytes through several stages that do not depend on each other. The caller and
 * a second thread share the work: each takes whichever stage is free. A short stream never starts
 * that thread. */
#pragma once

#include "base/buf.h"

enum {
    FANOUT_STAGES_MAX = 3
};

/* Gets one call at a time, from either thread. */
struct fanout_stage {
    void (*take)(void *self, struct span bytes); /* All bytes, in order. */
    void (*end)(void *self); /* After the last, in fanout_finish. May be NULL. */
    void *self;
};

/* The second thread prefers the first stage, which should be the slowest, and the caller the last.
 */
struct fanout *fanout_new(const struct fanout_stage *stages, size_t count);

/* Copies the bytes. Works on the stages while they are a few pieces behind. */
void fanout_add(struct fanout *fanout, struct span bytes);

/* Returns once each stage has had everything, and its end. Once only. */
void fanout_finish(struct fanout *fanout);

/* Before fanout_finish, the stages may or may not get what is left. NULL is fine. */
void fanout_free(struct fanout *fanout);
