/* Deciding about a refusal. Whatever is decided also holds for the earlier tries of the same client
 * that still wait, since the later write has all their work. */
#pragma once

#include "backend/ledger/write/retry.h"

/* What an adoption or a merge has in its record, which borrows from this. */
struct deciding {
    json_t *decides;
    json_t *decided;
};

void deciding_release(struct deciding *deciding);

/* Sets `decides` and `carried` in the version that is to follow `head`, if it decides a refusal.
 * Events that cannot be read do not prevent a recovery: it then decides only the one it names. */
void decide_in_version(struct ledger *ledger, const struct name *name, const struct entry *head,
                       struct version *version, struct deciding *deciding);

struct dismissal {
    const struct name *name;
    struct actor actor;
    const char *reason; /* May be NULL. */
    int64_t id;
    int64_t expect; /* The head's number as the caller saw it. Negative for any. */
    bool dry_run;
};

/* Records that the refusal is not wanted. It stays kept, and takes no lock. Gives the ranges of the
 * ids that this decides, for json_decref.
 * ST_REFUSED: CAUSE_NO_REFUSAL, CAUSE_NOT_WAITING or CAUSE_HEAD_MOVED. */
enum status ledger_dismiss(struct ledger *ledger, const struct dismissal *dismissal,
                           json_t **decides, struct error *err);
