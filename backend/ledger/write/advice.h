/* What to do about a refused write. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

/* Gives a list of {"text", "command"} for a refusal's event, as things stand now. */
enum status ledger_advice(struct ledger *ledger, const struct name *name, const struct entry *event,
                          json_t **advice, struct error *err);
