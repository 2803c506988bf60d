/* Removing the bodies of a state's old versions. It takes no lock, so it never fails an apply. */
#pragma once

#include "backend/ledger/retention/prune_limits.h"

enum {
    PRUNE_EVENT_VERSIONS_MAX = 1000
};

struct prune_outcome {
    json_t *versions; /* Ranges, as in journal/ranges.h. */
    int64_t head;
    int64_t count;
    int64_t bytes;       /* Before compression. */
    bool clock_in_doubt; /* More may go once the node believes its clock: see base/clock_watch.h. */
    int64_t ages_ms;     /* As in struct beyond_limits. */
};

void prune_outcome_release(struct prune_outcome *outcome);

/* Spares the head, the version before the last operation, pinned versions, and the last one before
 * a delete. ST_DAMAGED, or ST_REFUSED with CAUSE_KEY_MISSING: the head cannot be read, so earlier
 * versions may be needed. Also CAUSE_IMPORTING. */
enum status ledger_prune(struct ledger *ledger, const struct prune_request *request,
                         struct prune_outcome *outcome, struct error *err);
