/* Takes instances and outputs out of a state, puts in those of another, and leaves every other byte
 * alone. It decides nothing: merge.h does. */
#pragma once

#include "backend/tfstate/inventory.h"

struct splice {
    struct split_state target; /* Must have a body. */
    struct split_state source;
    const bool *drops; /* For each item of the target, whether it goes. */
    const bool *takes; /* For each of the source, whether it comes. What has its address must go. */
};

/* Both states must be in format 4, and their inventories from inventory_read.
 * ST_REFUSED: CAUSE_NOT_RESTORABLE, if no client could load the result. The message hides
 * `secrets`. Also fails as budget_reserve does. */
enum status splice_states(const struct splice *splice, struct secrets *secrets,
                          struct body **result, struct inventory *result_inventory,
                          struct error *err);
