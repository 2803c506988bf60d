/* The one rule for whether deleting a state loses nothing. */
#pragma once

#include "backend/ledger/lock/locking.h"

/* A state is empty if it can be read, and has no instance, output, lock or waiting refusal.
 * `holder` is the lock that was found on it; the server's own counts as none.
 * ST_REFUSED: CAUSE_NOT_EMPTY, CAUSE_LOCKED, or CAUSE_OPAQUE if it cannot be read. The message says
 * why, and leaves the next step to the caller. */
enum status ledger_check_empty(struct ledger *ledger, const struct name *name,
                               const struct entry *head, const struct holder *holder,
                               struct error *err);
