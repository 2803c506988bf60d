/* The one rule for which real objects a change of content leaves without an instance. */
#pragma once

#include "backend/tfstate/delta.h"

struct untracked {
    /* Rows of the delta, in its order. Each one's `before` is the instance that tracked the object.
     * A row that also has an `after` was replaced: that instance stands for another object. */
    const struct delta_row **rows;
    size_t count;
};

void untracked_release(struct untracked *untracked);

/* Finds each managed instance that the delta removes, or gives another id or ARN, unless the delta
 * brings its object to another address, as when it becomes deposed. */
void untracked_find(const struct delta *delta, struct untracked *untracked);
