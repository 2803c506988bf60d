/* Finding a leaked secret in all that the store keeps of some states: versions, refusals, runs and
 * variables. It only reads, and says of each find which of the purges removes it. Nothing that it
 * gives is derived from the secret, but for where the secret is. */
#pragma once

#include "backend/workspaces/workspaces.h"

enum {
    LEAK_SECRET_MIN_CHARS = 6,
    LEAK_SECRET_MAX_BYTES = 16 * 1024,
    LEAK_PAGE_STEPS = 500,
};

struct leak_query {
    struct ledger *ledger;
    struct workspaces *workspaces;
    bool runs_are_on;
    const char *pattern;
    const char *secret; /* As it was saved: a byte order mark and white space around it are cut. */
    const char *after;  /* The `next` of the page before, or NULL. */
    int64_t steps;      /* The most entries that the page looks at. It also ends after seconds. */
};

/* Adds one page to the list `leaks`, as in finding.h. `next` stays empty on the last page.
 * ST_INVALID: the secret is too short or too long, or `after` is wrong.
 * ST_REFUSED: CAUSE_NO_STATE, on the last page, if the pattern has covered nothing. */
enum status leaks_find(const struct leak_query *query, json_t *leaks, struct buf *next,
                       struct error *err);
