/* Reads a stream of bytes ahead of its caller, on a thread of its own. */
#pragma once

#include <stddef.h>

/* Fills some of `room` and returns how much. 0 ends the stream. */
typedef size_t prefetch_source(void *self, char *room, size_t len);

/* `source` is called in order, one call at a time, until the prefetch is freed. NULL if no thread
 * can be had. */
struct prefetch *prefetch_new(prefetch_source *source, void *self);

/* May come before the stream's end. NULL is fine. */
void prefetch_free(struct prefetch *prefetch);

/* Returns how much of `room` it filled: all of it, until the stream ends. */
size_t prefetch_read(struct prefetch *prefetch, char *room, size_t len);
