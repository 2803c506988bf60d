/* The event that records a lock which a binding or a protection refused. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

/* Records `refusal` if it has such a cause, and the state has a version. Clients retry a lock for
 * as long as -lock-timeout says, so a repeat within an hour is left out, and so is whatever follows
 * 16 such events in an hour. A failure is added to the message of `refusal`. */
void refused_lock_record(struct ledger *ledger, const struct name *name, const struct entry *head,
                         const struct actor *actor, struct error *refusal);
