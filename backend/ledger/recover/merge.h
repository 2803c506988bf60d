/* The plans that merge three ways: with a refused write, and with the reverse of an operation. */
#pragma once

#include "backend/ledger/recover/plan.h"

enum {
    MERGE_FIND_BASE = -1
};

struct merge_target {
    int64_t number; /* A refusal's id, or any version of the operation. */
    int64_t base;   /* For a refusal: the version that it was made from, 0 for none, or
                       MERGE_FIND_BASE. */
    bool force;     /* Go ahead although the lineage is not the current version's. */
};

/* These borrow `target`. Their plans fail with ST_REFUSED: CAUSE_LINEAGE_MISMATCH, CAUSE_OPAQUE,
 * CAUSE_NO_STATE for a deleted state, or CAUSE_NOT_RESTORABLE; or as reading a side does. */

/* Joins a refused write with what was written since the last version that its client knew. */
struct planner merge_planner(const struct merge_target *target);

/* Takes back one operation, and keeps the later ones. */
struct planner revert_planner(const struct merge_target *target);
