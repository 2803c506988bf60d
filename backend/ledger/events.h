/* Recording an event that does not depend on the ones before it. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "backend/ledger/records/event.h"

enum status ledger_record_event(struct ledger *ledger, const struct name *name, struct event event,
                                struct error *err);
