/* Which attributes of an instance, or parts of an output, differ; and which values may be shown. */
#pragma once

#include "backend/tfstate/delta.h"
#include "backend/tfstate/secret.h"
#include "base/doc.h"
#include "base/json/tree.h"

enum diff_show {
    DIFF_PATHS,  /* No value at all. */
    DIFF_VALUES, /* Those that are not secret. */
    DIFF_REVEAL,
};

enum {
    PATHS_MAX = 1000
};

/* Sets "attributes", "metadata", "tainted" and "truncated" in `view`, as docs/reference/diff.md
 * gives them. `before` and `after` are the row's items, parsed; NULL where it has none. */
void paths_describe(const struct delta_row *row, const struct tree_node *before,
                    const struct tree_node *after, enum diff_show show, struct secrets *secrets,
                    json_t *view);

/* Sets "name" and "sensitive" in `view`, and "value" if it may be shown. `output` is the item,
 * parsed. */
void paths_describe_output(const char *name, const struct tree_node *output, enum diff_show show,
                           struct secrets *secrets, json_t *view);
