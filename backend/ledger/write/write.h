/* A client's write: judged, then committed or kept. */
#pragma once

#include "backend/ledger/content.h"
#include "backend/ledger/name.h"
#include "backend/ledger/write/writer.h"

struct write_outcome {
    struct entry version; /* On success, the version that holds these bytes. */
    int64_t refusal;      /* The id under which they are kept instead, or 0. */
    bool still_locked;    /* It was refused, and the writer holds the lock. */
};

void write_outcome_release(struct write_outcome *outcome);

/* ST_OK: the content is current, and durable.
 * ST_REFUSED: it is not, and `outcome->refusal` says where it is kept. Only CAUSE_UNAUTHENTICATED,
 * for an expired writer, keeps nothing. */
enum status ledger_write(struct ledger *ledger, const struct name *name,
                         const struct writer *writer, const struct content *content,
                         struct write_outcome *outcome, struct error *err);
