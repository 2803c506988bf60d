/* Passes a stream of bytes through several stages that do not depend on each other. The caller and
 * a second thread share the work: each takes whichever stage is free. A short stream never starts
 * that thread. */
#pragma once

#include "base/buf.h"

enum {
    RELAY_STAGES_MAX = 3
};

/* Gets one call at a time, from either thread. */
struct relay_stage {
    void (*take)(void *self, struct span bytes); /* All bytes, in order. */
    void (*end)(void *self);                     /* After the last, in relay_finish. May be NULL. */
    void *self;
};

/* The second thread prefers the first stage, which should be the slowest, and the caller the last.
 */
struct relay *relay_new(const struct relay_stage *stages, size_t count);

/* Copies the bytes. Works on the stages while they are a few pieces behind. */
void relay_add(struct relay *relay, struct span bytes);

/* Returns once each stage has had everything, and its end. Once only. */
void relay_finish(struct relay *relay);

/* Before relay_finish, the stages may or may not get what is left. NULL is fine. */
void relay_free(struct relay *relay);
