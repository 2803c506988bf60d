/* What differs between two states, down to the attributes. */
#pragma once

#include "backend/insight/paths.h"
#include "backend/ledger/side.h"
#include "backend/tfstate/address.h"

struct diff_options {
    enum diff_show show;
    const struct address *only; /* NULL for everything. */
    int64_t limit;              /* Of rows; the counts still cover all. 0 for none. */
};

/* {"counts", "changes", "truncated"}, as docs/diff.md gives them. Both sides must be split. */
json_t *diff_describe(const struct side *before, const struct side *after,
                      const struct diff_options *options);
