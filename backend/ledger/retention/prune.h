/* Removing the bodies of a state's old versions. It takes no lock, so it never fails an apply. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

enum {
    PRUNE_EVENT_VERSIONS_MAX = 1000
};

/* A version goes only if it is beyond each that is not 0. With neither, none does. */
struct prune_limits {
    int64_t keep_versions;
    int64_t keep_age_ms;
};

struct prune_request {
    const struct name *name;
    struct actor actor;
    const char *reason; /* May be NULL. */
    struct prune_limits limits;
    int64_t up_to; /* No later version goes. 0: no such bound. */
    bool dry_run;

    /* Asked between events. May be NULL. */
    bool (*is_awaited)(void *self);
    void *self;
};

struct prune_outcome {
    json_t *versions; /* Ranges, as in journal/order.h. */
    int64_t count;
    int64_t bytes; /* Before compression. */
};

void prune_outcome_release(struct prune_outcome *outcome);

/* Spares the head, pinned versions, and the last one before a delete.
 * ST_DAMAGED, or ST_REFUSED with CAUSE_KEY_MISSING: the head cannot be read, so earlier versions
 * may be needed. Also CAUSE_IMPORTING. */
enum status ledger_prune(struct ledger *ledger, const struct prune_request *request,
                         struct prune_outcome *outcome, struct error *err);
