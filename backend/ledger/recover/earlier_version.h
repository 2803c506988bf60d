/* Finding the version to go back to. Only records are read. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

struct earlier_version {
    struct entry version;
    int64_t head;
    int64_t at_ms;  /* The time that was asked for, as it was understood. */
    bool uncertain; /* A record that could not be read may have been the better answer. */
};

void earlier_version_release(struct earlier_version *found);

/* The version that was current at `moment`, which moment_parse reads.
 * ST_REFUSED: CAUSE_NO_STATE or CAUSE_NO_VERSION. */
enum status ledger_version_at(struct ledger *ledger, const struct name *name, const char *moment,
                              struct earlier_version *found, struct error *err);

/* An operation is all the versions that were written under one client's lock, or else one version.
 */
bool versions_share_operation(const struct entry *a, const struct entry *b);

/* The version before the operation that ends with `last`; number 0 if there is none. */
enum status ledger_before_operation(struct ledger *ledger, const struct name *name,
                                    const struct entry *last, struct earlier_version *found,
                                    struct error *err);

/* The version before the last operation.
 * ST_REFUSED: CAUSE_NO_STATE or CAUSE_NO_VERSION. */
enum status ledger_version_to_undo(struct ledger *ledger, const struct name *name,
                                   struct earlier_version *found, struct error *err);
