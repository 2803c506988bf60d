/* Keeping refused writes, among a state's events. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "backend/ledger/records/event.h"

/* Keeps `body` under that record, and gives its id. Bytes that are kept already keep their
 * id, and get an event without a body unless the newest one says the same. */
enum status refusal_keep(struct ledger *ledger, const struct name *name, const struct event *event,
                         const struct body *body, int64_t *id, struct error *err);
