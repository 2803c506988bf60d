/* What differs between two states, down to the attributes. */
#pragma once

#include "backend/insight/paths.h"
#include "backend/ledger/side.h"
#include "backend/tfstate/address.h"
#include "backend/tfstate/delta.h"

struct diff_options {
    enum diff_show show;
    const struct address *only; /* NULL for everything. */
    int64_t limit;              /* Of rows; the counts still cover all. 0 for none. */
    struct secrets *secrets;    /* From sides_add_secrets. */
    bool stays_tracked;         /* What is removed goes to another state. */
};

/* {"added", "changed", "removed", "moved"} */
json_t *diff_describe_counts(const struct delta *delta, enum item_kind kind);

/* Gives the JSON text of the object `view` with "untracked", "counts", "changes" and "truncated"
 * added, as docs/reference/diff.md has them. It can be larger than both states, so it is compressed
 * as it is made. Both sides must be split. Fails as budget_reserve does. */
enum status diff_write(const struct side *before, const struct side *after,
                       const struct diff_options *options, json_t *view, struct body **reply,
                       struct error *err);
