/* What pins, purges and prunes share. Each is an event, so the events journal puts them in one
 * order on all nodes, without a lock. Each carries the state's pins and how far it is pruned, and
 * is appended only once the removals of the one before are done. So the newest tells everything. */
#pragma once

#include "backend/journal/removal.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/records/event.h"

/* Those of the state's events, as of now. */
enum status retention_read(struct ledger *ledger, const struct name *name, struct orders *orders,
                           struct error *err);

/* The newest pin, unpin, purge or prune. If there is none, a blank one with `pruned_to` 0. */
struct event retention_newest(const struct orders *orders);

/* ST_DAMAGED: the pins are in doubt, so nothing may be removed. */
enum status retention_check_pins(const struct orders *orders, const struct name *name,
                                 struct error *err);

/* The start of the next such event. */
struct event retention_next(const struct orders *orders, enum kind kind, const struct actor *actor,
                            const char *reason);
/* Its record, which has `pins` even if there are none. */
json_t *retention_encode(struct event event);

/* removal_record, in the state's events. */
enum status retention_record(struct ledger *ledger, const struct name *name,
                             removal_decider *decide, void *self, int64_t *number,
                             struct error *err);
