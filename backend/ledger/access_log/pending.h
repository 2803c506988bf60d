/* The rows that a node has not written yet, with repeats counted and their number bounded. Not safe
 * for several threads.
 *
 * An actor gets ACCESS_DETAILED_PER_HOUR rows of each kind an hour. After that, a batch has one row
 * for all the actor's denials, and one for each state and form that the actor read. Only states
 * that exist can be read, so varying a request adds no rows, and hides no state that was read. */
#pragma once

#include "backend/ledger/access_log/records.h"

enum {
    ACCESS_DETAILED_PER_HOUR = 1000,
    /* Beyond this, rows are only counted, in a gap. A usual row takes under 1.5 KiB. */
    ACCESS_PENDING_MAX_BYTES = 16 * 1024 * 1024,
};

/* Starts zeroed. */
struct pending_rows {
    json_t *rows; /* By what their repeats have in common. */
    size_t bytes;
    size_t gaps;
    json_t *detailed; /* How many detailed rows each kind and actor has had in this hour. */
    int64_t hour;
};

void pending_rows_release(struct pending_rows *pending);

/* `row` has no times and no count. */
void pending_rows_add(struct pending_rows *pending, struct access_row row, int64_t wall_ms,
                      int64_t steady_ms);

size_t pending_rows_count(const struct pending_rows *pending);

/* Gives them as a list, oldest first, and keeps none. */
json_t *pending_rows_take(struct pending_rows *pending);
