/* All that the scanner or the summary says of a text, as text, so that two runs can be compared. */
#pragma once

#include "base/json/scan.h"

/* How a text is fed: `first` bytes, then `step` at a time. Each piece is a copy of exactly its own
 * size, so that the sanitizers see a read past it or a pointer kept into it. */
struct scan_cuts {
    size_t first;
    size_t step;
};

#define SCAN_UNCUT ((struct scan_cuts){SIZE_MAX, 1})

/* These two replace what `trace` held. */
enum status scan_trace(struct span text, struct scan_cuts cuts, enum scan_method method,
                       size_t depth, struct buf *trace);
enum status scan_trace_summary(struct span text, struct scan_cuts cuts, struct buf *trace);
