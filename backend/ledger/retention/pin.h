/* Marking versions that neither a purge nor a prune may take. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

enum {
    PINS_MAX = 1000
};

struct pin_request {
    const struct name *name;
    struct actor actor;
    const char *reason; /* May be NULL. */
    int64_t version;
    bool pinned; /* What it is to be. */
};

/* `event` becomes the number of the event, or 0 if it was so already.
 * ST_REFUSED: CAUSE_NO_STATE, CAUSE_NO_VERSION or CAUSE_PURGED. */
enum status ledger_pin(struct ledger *ledger, const struct pin_request *request, int64_t *event,
                       struct error *err);

/* The newest pin, unpin, purge or prune, whose record lists the pinned versions as `pins`; number 0
 * if there is none. Nothing else changes what is known of a version. */
enum status ledger_last_retention(struct ledger *ledger, const struct name *name,
                                  struct entry *event, struct error *err);
