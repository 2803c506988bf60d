/* A client's write: judged, then committed or kept. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/content.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

struct write_request {
    const struct name *name;
    struct actor actor;
    const char *lock_id; /* NULL if the write names none. */
    const struct content *content;
    int64_t read_version; /* The version that the writer is known to have read, or 0. */

    /* The client cannot name its lock: it is under the one that it took by identity, if any. */
    bool by_identity;
    /* With that, and under a lock: adopt what only its lineage or serial would have refused. */
    bool adopt;
};

struct write_outcome {
    struct entry version; /* On success, the version that holds these bytes. */
    int64_t refusal;      /* The id under which they are kept instead, or 0. */
    bool still_locked;    /* It was refused, and the writer holds the lock. */
};

void write_outcome_release(struct write_outcome *outcome);

/* ST_OK: the content is current, and durable.
 * ST_REFUSED: it is not, and `outcome->refusal` says where it is kept. Only CAUSE_UNAUTHENTICATED,
 * for an expired actor under a lock that it did not take, keeps nothing. */
enum status ledger_write(struct ledger *ledger, const struct write_request *request,
                         struct write_outcome *outcome, struct error *err);
