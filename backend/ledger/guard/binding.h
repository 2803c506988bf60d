/* Which stack a state belongs to.
 *
 * Each version carries the binding forward, so the head tells it without a further request. An
 * admin's `bind` is a safeguard, which overrules the head until a version has taken it in. A
 * deleted state is unbound, but its delete carries the binding, so a rollback brings it back. */
#pragma once

#include "backend/ledger/guard/safeguards.h"
#include "backend/ledger/records/version.h"

/* Borrows from `safeguards` and `head`. */
struct binding binding_in_force(const struct safeguards *safeguards, const struct name *name,
                                const struct entry *head);

/* The binding for the version that a client writes after `head`. `stack` is the client's, or NULL.
 * Borrows from the arguments, and may fill `safeguards` for that. */
struct binding binding_after_write(struct ledger *ledger, const struct name *name,
                                   const struct entry *head, const char *stack,
                                   struct safeguards *safeguards);
