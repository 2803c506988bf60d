/* What other routes show of the safeguards. */
#pragma once

#include "backend/api/exchange.h"
#include "backend/ledger/guard/safeguards.h"

/* Reads all of them for a list, which must work without them: a failure becomes a warning. */
void safeguards_read_or_warn(struct exchange *exchange, struct safeguards *safeguards);

/* Adds `stack`, `protected_by` and `freeze` to a state's row. The freeze is also its `holder`,
 * unless it has one. */
void safeguards_add_to_state(const struct exchange *exchange, const struct safeguards *safeguards,
                             const struct name *name, const struct entry *head, json_t *row);

/* Adds the freezes that the caller may see to a list of Locks, and sorts that by name. */
void safeguards_add_freezes(struct exchange *exchange, json_t *locks);

/* After one has been ended, warns of each other of that kind that overlaps the route's pattern. */
void safeguards_warn_of_remaining(struct exchange *exchange, enum kind kind);
