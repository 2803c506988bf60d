/* Counts failures to sign in by address, in a fixed amount of memory. Safe from any thread. */
#pragma once

#include "base/clock.h"

struct throttle *throttle_new(const struct clock *clock);
void throttle_free(struct throttle *throttle);

/* Counts one, and returns how long to hold its answer back. */
int64_t throttle_note_failure(struct throttle *throttle, const char *address);
