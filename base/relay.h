/* Passes a stream of bytes to a function that runs on a thread of its own, so that its work
 * overlaps the caller's. A short stream never starts the thread. */
#pragma once

#include "base/buf.h"

/* `take` gets all bytes in order, one call at a time. */
struct relay *relay_new(void (*take)(void *self, struct span bytes), void *self);

/* Copies the bytes. Waits while `take` is a few pieces behind. */
void relay_add(struct relay *relay, struct span bytes);

/* Returns once `take` has had everything. NULL is fine. */
void relay_free(struct relay *relay);
