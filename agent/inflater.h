/* Undoes one layer of gzip, step by step and up to a limit. What is not gzip passes as it is. */
#pragma once

#include <zlib.h>

#include "base/buf.h"

struct inflater {
    z_stream stream;
    struct span rest;
    bool is_gzip;
    bool is_whole; /* What it has read ends with a member's end. */
    bool is_over;  /* More was asked for after the limit. */
    uint64_t given_bytes;
    uint64_t max_bytes;
    char *step;
};

/* Borrows `packed`. */
void inflater_init(struct inflater *inflater, struct span packed, uint64_t max_bytes);
void inflater_release(struct inflater *inflater);

/* Gives the next bytes, which last until the next call, and none at the end. The step that passes
 * the limit is the last. Returns NULL, or why it cannot go on. */
const char *inflater_next(struct inflater *inflater, struct span *step);
