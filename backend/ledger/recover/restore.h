/* Puts one instance, resource or module of an earlier state back into the current one. */
#pragma once

#include "backend/ledger/recover/plan.h"

struct restore_request {
    const struct address *address;
    struct side_ref source;
};

/* Borrows `request`. Its plan fails with ST_REFUSED: CAUSE_NO_RESOURCE, CAUSE_NOT_RESTORABLE,
 * CAUSE_LINEAGE_MISMATCH or CAUSE_OPAQUE; or as reading either state does. */
struct planner restore_planner(const struct restore_request *request);
