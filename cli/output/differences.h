/* A diff in words, safe for a terminal. */
#pragma once

#include "base/doc.h"

/* Adds its rows, and their counts. */
void differences_add(struct buf *out, const json_t *diff);

/* Warns of the resources that it removes, if there are any. `side` names what lacks them. */
void differences_warn_of_removed(struct buf *out, const json_t *diff, const char *side);
