/* A lock that is held, and what the ledger noted on it. */
#pragma once

#include <stdbool.h>

#include "backend/ledger/records/lock.h"
#include "lockd/locks.h"

#define HOLDER_CLIENT "client" /* Terraform or OpenTofu. */
#define HOLDER_HOLD "hold"     /* An admin, for maintenance. */
#define HOLDER_SERVER "server" /* A node, for one change. */

/* Zeroed when nobody holds the lock. */
struct holder {
    struct lock lock;
    json_t *notes; /* kind, actor, address, fingerprint; and the client's claims. */
};

/* What a client says of itself in a lock's body. None is NULL. */
struct lock_claims {
    const char *id;
    const char *operation;
    const char *who;
    const char *info;
    const char *client_version;
    const char *created;
    const char *path;
};

void holder_release(struct holder *holder);
/* Takes over what `lock` holds. */
void holder_set(struct holder *holder, struct lock *lock);

bool holder_exists(const struct holder *holder);
bool holder_is(const struct holder *holder, const char *kind);
/* False for a NULL `fingerprint`. */
bool holder_was_taken_with(const struct holder *holder, const char *fingerprint);
bool holder_vouches_for(const struct holder *holder, const char *voucher);

/* Whether it is a lock without a known ID, and that very credential took it. If both the lock and
 * the actor name a client session, it must be the same one. */
struct actor;
bool holder_is_identity(const struct holder *holder, const struct actor *actor);

/* The protocol's Lock object. */
json_t *holder_describe(const struct holder *holder);

/* Sets `lock` in a record: what it was done under. `holder` adds the claims, if it has that ID. */
void holder_stamp(const struct holder *holder, const char *lock_id, json_t *record);

/* Adds "NAME is locked by ..., since ...", for a message. */
void holder_explain(const struct holder *holder, struct buf *out);
