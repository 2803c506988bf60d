/* The rules: which write becomes current, what is kept, and who holds a state. Safe from any
 * thread, and from any number of nodes on the same store and locks. The headers beside this one
 * give the operations. Each can fail with the store's or the locks' status, but never with
 * ST_ABSENT. */
#pragma once

#include "backend/journal/journal.h"
#include "base/clock.h"
#include "base/doc.h"
#include "lockd/locks.h"

struct ledger_options {
    struct store *store;     /* Borrowed, and not wrapped for retries: the ledger does that. */
    struct locks *locks;     /* Likewise. NULL makes a ledger that only reads. */
    const struct keys *keys; /* Borrowed. NULL: bodies are not encrypted. */
    const struct clock *clock;
    int64_t wait_ms; /* How long to wait out a failing store or lock service. */
    bool require_lock;
    size_t depth_max;
    size_t head_cache_bytes;  /* For the bodies of current versions. */
    int64_t plan_takeover_ms; /* A plan's lock this old can be taken over. 0: never. */
    int64_t lock_expiry_ms;   /* So can any client's, this long after its last write. 0: never. */
};

struct ledger *ledger_new(const struct ledger_options *options);
/* One that only reads, waits out no failure, and knows the heads that `owner` does. */
struct ledger *ledger_new_no_retry(struct ledger *owner);
void ledger_free(struct ledger *ledger);

const struct ledger_options *ledger_options_of(const struct ledger *ledger);
/* The node's one instance, with its keys. Whatever else keeps a journal in the store borrows it. */
struct journals *ledger_journals(const struct ledger *ledger);

/* Who asks for a change, for the record. */
struct actor {
    const char *name;
    const char *address;
    const char *fingerprint; /* Of a credential that can expire, or NULL. Noted only on locks. */
    bool expired;            /* If set, only a lock that has that fingerprint is its own. */
    const char *voucher;     /* Of a JWT, or NULL. Noted only on locks. */
    const char
        *run; /* Of a run's own client, else NULL. It writes only under the lock of this ID. */
    const char *login; /* The name of the login that they used, or NULL. */
    const char
        *client_session; /* See lock/client_session.h. NULL if the request is part of none. */
};

/* The start of a record: its kind, who asked, and why. `reason` may be NULL. */
json_t *record_new(const char *kind, const struct actor *actor, const char *reason);

bool record_is(const json_t *record, const char *kind);
/* Of the lock that it was made under; empty if there was none. */
const char *record_lock_id(const json_t *record);

/* Whether the store and the locks answer now, without waiting. */
enum status ledger_ready(struct ledger *ledger, struct error *err);
