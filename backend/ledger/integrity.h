/* Every journal in the store, with its head, and whether it is whole. */
#pragma once

#include "backend/journal/verify.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

/* Whether it is one of the journals under states/FLAT, or system/TOPIC. `state` gets the state's
 * name, which is empty for a system journal. */
bool journal_name_parse(const char *journal, struct name *state);

struct journals_query {
    const struct name *state; /* Only this one's journals. May be NULL. */
    const char *after;        /* The last page's `next`; NULL for the first. */
    bool heads;
};

/* A page of the journals that may exist, as GET /v1/journals gives it.
 * ST_INVALID: `after` is not a page's `next`. */
enum status ledger_list_journals(struct ledger *ledger, const struct journals_query *query,
                                 json_t **page, struct error *err);

/* Fills in the query's `keys` and `node` itself.
 * ST_INVALID: no journal can have that name, or `after` is wrong. */
enum status ledger_verify(struct ledger *ledger, struct verify_query query,
                          struct verify_page *page, struct error *err);
