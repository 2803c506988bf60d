/* The rule for writers without a lock of their own: they send no lock's ID, or share a lock with
 * all who have their credential. Who they are cannot tell them from a stale client, so their
 * content does. docs/reference/protocol.md gives the rule. */
#pragma once

#include "backend/ledger/write/rules.h"
#include "backend/ledger/write/suspicion.h"

/* For a write to which rules_judge gave `verdict`, and no refusal. Gives the same verdict, or
 * refuses the write because it would replace work that its writer never read. */
enum verdict unread_work_judge(struct ledger *ledger, const struct name *name,
                               const struct write_facts *facts, enum verdict verdict,
                               struct error *why);
