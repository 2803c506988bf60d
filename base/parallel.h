/* Overlaps calls that mostly wait for a service. */
#pragma once

#include <stddef.h>

#include "base/error.h"

typedef enum status parallel_step(void *self, size_t index, struct error *err);

/* Calls `step` for each index below `count`, from a few threads. Once one fails no more are
 * started, and that failure is returned. */
enum status parallel_for(size_t count, parallel_step *step, void *self, struct error *err);
