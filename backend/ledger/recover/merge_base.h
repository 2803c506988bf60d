/* Finds the version that a refused write was made from. Only records are read. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

struct merge_base {
    int64_t version;  /* The last that the client read or wrote; 0 if none was found. */
    bool began_empty; /* The state had no content when the client started. */
    /* The write came from a file, whose serial may have been raised anywhere. So the client may
     * never have read `version`. */
    bool is_unsure;
    int64_t newer_refusal; /* The newest later write of the same client; or 0. */
};

/* `head` is the number of the current version. Where the records allow several answers, it gives
 * the oldest: a base that is too new would make a colleague's work look like something that the
 * refused client removed. */
enum status merge_base_find(struct ledger *ledger, const struct name *name,
                            const struct entry *refusal, int64_t head, struct merge_base *base,
                            struct error *err);
