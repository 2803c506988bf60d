/* Which of a state's versions are beyond the limits of a prune. Only records are read. */
#pragma once

#include "backend/journal/ranges.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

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
    int64_t as_of; /* The limits count from this version, as in an earlier dry run. 0: the head. */
    bool dry_run;

    /* Asked between the steps of a long prune, which ends early if it is not. May be NULL. */
    bool (*is_awaited)(void *self);
    void *self;
};

bool prune_is_awaited(const struct prune_request *request);

/* An operation's last version is its result, and the others are its interim saves. */
struct beyond_limits {
    int64_t last_result;  /* Results up to this version are beyond them. */
    int64_t last_interim; /* So are interim saves up to this one, which is never lower. */
    int64_t to_undo;      /* The version before the last operation, which stays all the same. */
    bool clock_in_doubt;  /* More might be beyond them if the node believed its clock. */
    int64_t ages_ms;      /* The wall time after which age alone may put more beyond them, or 0. */
};

/* Looks at the versions after `pruned_to`, up to `head`. */
enum status prune_limits_apply(struct ledger *ledger, const struct prune_request *request,
                               int64_t pruned_to, const struct entry *head,
                               struct beyond_limits *beyond, struct error *err);

/* When the entry came into this store, at the latest. False if its record does not say. */
bool prune_arrival_of(const struct entry *version, int64_t *arrival_ms);

/* The time by which to judge the age of those entries, which a clock that has jumped ahead does not
 * move. */
enum status prune_trusted_now(struct journals *journals, const char *journal, struct range range,
                              int64_t *now_ms, struct error *err);
