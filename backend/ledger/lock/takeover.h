/* When a client's lock may be taken over.
 *
 * A holder can send heartbeats only while some node is ready. So the nodes renew one lease in the
 * lock service, which lapses in an outage, and silence counts only since that lease was taken. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/lock/holder.h"

/* Why the lock may be taken over, for the caller to free; or NULL. */
char *takeover_reason(struct ledger *ledger, const struct holder *holder);

/* How often a holder sends a heartbeat, and how often each node calls takeover_track_uptime. */
int64_t takeover_interval_ms(const struct ledger *ledger);

/* The nodes cannot see an outage of a proxy or a network. A holder whose heartbeats fail sends them
 * more often, so this waits long enough for one of those, before a lock is taken over. */
void takeover_await_heartbeat(const struct ledger *ledger, const struct holder *holder);

/* Renews the lease if this node is ready. */
void takeover_note_uptime(struct ledger *ledger);

/* The same, but only while some lock depends on heartbeats. `self` is the ledger. */
void takeover_track_uptime(void *self);
