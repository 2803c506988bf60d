/* What `tfledger exec` does to its client's lock. It is never told the lock's ID, so the lock is
 * found by `actor.context.exec`, which the client sent when it took the lock. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/lock/holder.h"
#include "backend/ledger/name.h"

/* Renews the actor's lock, however late, and fills `holder` with it. If the actor holds none,
 * `holder` is zeroed, and `loss` says who forced it or took it over, if anybody lately did. */
enum status heartbeat_renew(struct ledger *ledger, const struct name *name,
                            const struct actor *actor, struct holder *holder, struct buf *loss,
                            struct error *err);

/* Releases the lock that the actor's client has left behind, on record, and fills `holder` with it.
 * Zeroes `holder` if there is none. */
enum status heartbeat_end(struct ledger *ledger, const struct name *name, const struct actor *actor,
                          struct holder *holder, struct error *err);
