/* Calls a function at intervals, from a thread of its own. */
#pragma once

#include <stdint.h>

/* The first call comes after one interval. */
struct ticker *ticker_new(int64_t interval_ms, void (*tick)(void *self), void *self);

/* Waits for a call that is under way. */
void ticker_free(struct ticker *ticker);
