/* Removing the body of one version or refusal for good, as when it leaked a secret. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

struct purge_request {
    const struct name *name;
    struct actor actor;
    const char *reason; /* May be NULL. */
    int64_t version;    /* One of this and the next is 0. */
    int64_t refusal;
    bool dry_run;

    /* Removes what quotes `target` outside the ledger, or in a dry run only looks for it. Called
     * once the checks have passed and before the purge is recorded, so that a purge on record has
     * left none of that. A failure stops the purge. May be NULL. */
    enum status (*purge_related)(void *self, const struct entry *target, struct error *err);
    void *self;
};

struct purge_outcome {
    int64_t event;  /* That it is on record as. In a dry run 0, unless it was purged already. */
    int64_t head;   /* The newest version. */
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
