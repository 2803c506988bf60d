/* The refusals that wait for a decision: no version was written since they were last refused. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

/* A list of their ids, for json_decref, among the latest 1,000 events. `head` is the number of the
 * newest version, or 0. A state without events costs one request to the store. */
enum status ledger_waiting(struct ledger *ledger, const struct name *name, int64_t head,
                           json_t **ids, struct error *err);
