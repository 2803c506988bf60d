/* Removing the body of one version or refusal for good, as when it leaked a secret. */
#pragma once

#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

struct purge_request {
    const struct name *name;
    struct actor actor;
    const char *reason; /* May be NULL. */
    int64_t version;    /* One of this and the next is 0. */
    int64_t refusal;
    bool dry_run;
};

struct purge_outcome {
    int64_t event;  /* That it is on record as. In a dry run 0, unless it was purged already. */
    int64_t head;   /* The newest version. */
    bool has_runs;  /* The state has had remote runs, whose plans may quote what goes. */
    json_t *copies; /* As from copies_find. */
};

void purge_outcome_release(struct purge_outcome *outcome);

/* Records it, then drops body and salt. Repeating it finishes one that was cut short.
 * ST_REFUSED: CAUSE_PROTECTED for the head or a pinned version, CAUSE_LOCKED, or that what it names
 * is not there. */
enum status ledger_purge(struct ledger *ledger, const struct purge_request *request,
                         struct purge_outcome *outcome, struct error *err);

/* What to tell of the copies that the storage itself may keep of a removed body, or NULL. */
const char *ledger_removal_warning(struct ledger *ledger);
