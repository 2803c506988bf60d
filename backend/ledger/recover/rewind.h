/* What the ledger does about a store that has gone back in time. backend/journal/rewind.h says how
 * that is found. */
#pragma once

#include "backend/journal/rewind.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

/* Logs the loss, and keeps a lost version that this node still holds as a refused write. `self` is
 * the ledger. */
journal_loss_listener ledger_handle_loss;

struct accept_request {
    struct actor actor;
    const char *reason;
    bool dry_run;
};

/* Accepts the whole store as it is. `losses` becomes the protocol's list of Loss objects. */
enum status ledger_accept_store(struct ledger *ledger, const struct accept_request *request,
                                json_t **losses, struct error *err);

/* The time of the latest acceptance, as the store has it now; 0 if there was none. */
enum status ledger_last_acceptance(struct ledger *ledger, int64_t *accepted_ms, struct error *err);

/* Whether an acceptance later than the one of `after_ms` had a loss in a journal of that state. */
enum status ledger_find_accepted_loss(struct ledger *ledger, const struct name *name,
                                      int64_t after_ms, bool *found, struct error *err);
