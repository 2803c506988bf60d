/* A client session is one command of a client that cannot name its lock. The server gives it an ID,
 * which comes back with each of its requests as `actor.client_session`. That tells apart two jobs
 * with one credential. It is no secret, and grants nothing. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

struct client_session {
    char text[64]; /* HEAD-UUID, where HEAD is the newest version's number when it began. */
};

enum status client_session_begin(struct ledger *ledger, const struct name *name,
                                 struct client_session *client_session, struct error *err);

/* HEAD, or -1 if `text` is no client session's. */
int64_t client_session_head(const char *text);

/* Whether what a record or a lock names is that actor, and its client session if it has one. */
bool client_session_made(const struct actor *actor, const char *by, const char *in_session);

/* Adds the ID of the lock that the actor's client session has lately forced, if there is one. */
enum status client_session_find_forced(struct ledger *ledger, const struct name *name,
                                       const struct actor *actor, struct buf *lock_id,
                                       struct error *err);
