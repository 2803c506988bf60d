/* The freeze that holds a pattern's states while they are rolled back. It has no time limit, since
 * no client should work on states of which only some have gone back. Its reason says how to finish
 * the rollback, so that whoever meets it after a crash learns that. */
#pragma once

#include "backend/ledger/guard/safeguards.h"
#include "backend/ledger/recover/rollback_plan.h"

struct rollback_freeze {
    struct safeguards safeguards;
    struct safeguard record; /* The freeze of that very pattern. Its `json` is NULL without one. */
    /* A rollback set it, and that had the same scope or the same actor. No other is ever ended. */
    bool is_own;
};

void rollback_freeze_release(struct rollback_freeze *freeze);

enum status rollback_freeze_find(struct rollback_freeze *freeze, struct ledger *ledger,
                                 const struct rollback_scope *scope, const struct actor *actor,
                                 struct error *err);

/* The same, after freezing the pattern unless it is frozen. When it returns, every node obeys. */
enum status rollback_freeze_set(struct rollback_freeze *freeze, struct ledger *ledger,
                                const struct rollback_scope *scope, const struct actor *actor,
                                struct error *err);

/* Ends the freeze if it is the rollback's own, and then empties `freeze`. */
enum status rollback_freeze_end(struct rollback_freeze *freeze, struct ledger *ledger,
                                const struct actor *actor, struct error *err);
