/* A lock that is held, and what the ledger noted on it. */
#pragma once

#include <stdbool.h>

#include "backend/ledger/records/lock.h"
#include "lockd/locks.h"

#define HOLDER_CLIENT "client" /* Terraform or OpenTofu. */
#define HOLDER_HOLD "hold"     /* A freeze; or a lock that an earlier release took for one. */
#define HOLDER_SERVER "server" /* A node, for one change. */

enum {
    /* A claim can fill a whole lock body, so records and messages take only its start. */
    CLAIM_SIZE = 257
};

/* Zeroed when nobody holds the lock. */
struct holder {
    struct lock lock;
    struct lock_notes notes;
    json_t *notes_json; /* What they borrow from. */
    char who[CLAIM_SIZE];
    char operation[CLAIM_SIZE];
    /* Of the state's versions, from the same call to the lock service. Also set without a holder.
     */
    struct witness_slot witness;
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

/* What a caller offers to show that a lock is its own. Each member that is set must match. */
struct lock_proof {
    const char *id;
    const char *actor;
    const char *fingerprint; /* Empty: the lock must have none either. */
    const char *jwt_mac;
    bool by_identity;                 /* The lock must be one whose ID its client was never told. */
    const char *client_session;       /* Compared only if the lock has one too. */
    const struct lock_claims *claims; /* Their `who` and `operation`. */
};

/* The one rule for whose a lock is. Only a client's lock can be a caller's, and an empty proof
 * shows nothing. */
bool holder_is_proved_by(const struct holder *holder, struct lock_proof proof);

/* The proof of a caller that cannot name its lock. */
struct lock_proof lock_proof_by_identity(const struct actor *actor);

/* The protocol's Lock object. */
json_t *holder_describe(const struct holder *holder);

/* What a record says of the lock that it was made under. Borrows `lock_id`, which may be NULL, and
 * from `holder`, which adds the claims if it has that ID. */
struct lock_stamp holder_stamp(const struct holder *holder, const char *lock_id);

/* Adds "NAME is locked by ..., since ...", for a message. */
void holder_explain(const struct holder *holder, struct buf *out);
