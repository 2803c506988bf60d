/* What a move makes of its two states. The same steps give its preview and its versions. */
#pragma once

#include "backend/ledger/recover/plan.h"

/* Start with each plan's `ledger` and `change`, the `variables` of `from`, and the addresses, which
 * are all borrowed. `from` gets the warnings and the secrets of both. */
struct move_plan {
    struct plan from;
    struct plan to;
    const struct address *address;
    const struct address *as;
};

void move_plan_release(struct move_plan *plan);

/* These read the version with that number as the head, and fill in the result. The second needs the
 * first, and takes 0 for a new state.
 * ST_REFUSED: CAUSE_NO_STATE, CAUSE_NO_RESOURCE, CAUSE_OPAQUE or CAUSE_NOT_MOVABLE. */
enum status move_plan_departure(struct move_plan *plan, int64_t head, struct error *err);
enum status move_plan_arrival(struct move_plan *plan, int64_t head, struct error *err);

/* After both: warns of what the two configurations have to provide. */
enum status move_plan_warn(struct move_plan *plan, struct error *err);
