/* Puts one instance, resource or module of an earlier state back into the current one. */
#pragma once

#include "backend/ledger/recover/change.h"
#include "backend/ledger/side.h"
#include "backend/tfstate/address.h"

struct restore_request {
    struct change_request change;
    const struct address *address;
    struct side_ref source;
    const json_t *variables; /* For secrets_add_variables. */
};

struct restore_plan {
    struct side sides[2];   /* The head, and the source. */
    json_t *warnings;       /* Sentences. */
    struct secrets secrets; /* What those and any message hide. */
    struct side result;
};

void restore_plan_release(struct restore_plan *plan);

/* Changes nothing, and takes no lock.
 * ST_REFUSED: CAUSE_NO_RESOURCE, CAUSE_NOT_RESTORABLE, CAUSE_LINEAGE_MISMATCH or CAUSE_OPAQUE; or
 * as from reading either state. */
enum status restore_preview(struct ledger *ledger, const struct restore_request *request,
                            struct restore_plan *plan, struct error *err);

/* Plans under the server's lock, and appends the result. Also fails as a change does. */
enum status restore_perform(struct ledger *ledger, const struct restore_request *request,
                            struct restore_plan *plan, struct entry *appended, struct error *err);
