/* The further rules for a client that cannot name its lock. Its writes do not say which run they
 * are from, and a refused client raises its serial and tries again. So the state's events decide.
 */
#pragma once

#include "backend/ledger/name.h"
#include "backend/ledger/rules.h"

/* For a write that is otherwise acceptable. `why` is set for a refusal. */
enum verdict identity_judge(struct ledger *ledger, const struct name *name,
                            const struct actor *actor, const struct write_facts *facts,
                            struct error *why);
