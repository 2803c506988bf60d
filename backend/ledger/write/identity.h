/* The further rules for a client that cannot name its lock. A refused client raises its serial and
 * tries again, so the state's events decide, and its client session if it has one. */
#pragma once

#include "backend/ledger/name.h"
#include "backend/ledger/write/rules.h"

/* For a write that is otherwise acceptable, or repeats another's. `why` is set for a refusal. */
enum verdict identity_judge(struct ledger *ledger, const struct name *name,
                            const struct actor *actor, const struct write_facts *facts,
                            struct error *why);
