/* Browsers' sessions. A ticket is the number of a sign-in and a random secret, of which the store
 * has only a hash. Safe from any thread and any number of nodes. Each call can also fail with the
 * store's status. */
#pragma once

#include "backend/auth/auth.h"
#include "backend/ledger/ledger.h"

enum {
    SIGN_INS_PER_DAY_MAX = 200
};

/* For a caller who has just been verified, and whose expiry becomes that of the session.
 * ST_REFUSED: CAUSE_TOO_MANY_SIGN_INS. */
enum status sessions_start(struct auth *auth, struct caller *caller, const char *address,
                           struct buf *ticket, struct error *err);

int64_t sessions_time_left_ms(const struct auth *auth, const struct caller *caller);

/* Fills a zeroed `caller`, which is to be released in any case.
 * ST_REFUSED: CAUSE_UNAUTHENTICATED. */
enum status sessions_verify(struct auth *auth, const char *ticket, struct caller *caller,
                            struct error *err);

/* A ticket that opens nothing is fine, and leaves no record. */
enum status sessions_end(struct auth *auth, const char *ticket, const char *address,
                         struct error *err);

/* The open ones as Session objects, oldest first. For these two, a NULL `person` stands for all. */
enum status sessions_list(struct auth *auth, const char *person, json_t **list, struct error *err);

/* ST_REFUSED: CAUSE_NO_TOKEN, also if it is somebody else's. */
enum status sessions_revoke(struct auth *auth, const char *name, const char *person,
                            const struct actor *actor, const char *reason, struct error *err);

/* Whether it has the form of a ticket, and is not one that this node has seen. Never waits. */
bool sessions_is_unknown(struct auth *auth, const char *ticket);
