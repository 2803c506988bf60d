/* A diff in words, safe for a terminal. */
#pragma once

#include "base/doc.h"

/* Adds its rows, and their counts. */
void differences_add(struct buf *out, const json_t *diff);

/* For a diff from the current version: warns of each object that would no longer be tracked. */
void differences_warn_of_untracked(struct buf *out, const json_t *diff);

/* The same for the preview of a restore, a merge or a revert, followed by its own warnings. */
void differences_add_warnings(struct buf *out, const json_t *preview);
