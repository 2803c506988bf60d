/* Hides secrets in text that comes in pieces. */
#pragma once

#include "base/buf.h"

struct mask {
    struct strings secrets; /* None is empty. */
    struct buf held;        /* What may be the start of one. */
};

void mask_release(struct mask *mask);

/* Adds to `out` what is known to be safe. `is_last` gives the rest too. */
void mask_add(struct mask *mask, struct span piece, bool is_last, struct buf *out);
