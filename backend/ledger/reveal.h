/* Records that somebody was shown values that are marked sensitive. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

/* Appends an event of the kind "reveal", with the members of `notes`. Nothing may be shown unless
 * it succeeds. `reason` may be NULL. */
enum status ledger_record_reveal(struct ledger *ledger, const struct name *name,
                                 const struct actor *actor, const char *reason, json_t *notes,
                                 struct error *err);
