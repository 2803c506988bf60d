/* Plans or performs a rollback to a time for some states at once, with one row for each. */
#pragma once

#include "backend/api/exchange.h"
#include "backend/ledger/recover/rollback_plan.h"
#include "backend/ledger/states.h"

struct rollback_batch {
    const struct exchange *exchange;
    struct rollback_scope scope;
    const struct states_page *states; /* To perform, only the names are needed. */
    const json_t *locks;              /* From ledger_locks. */

    /* To perform: each name with the version that the caller was shown. NULL for a preview. */
    const json_t *expect;
    const char *reason;
};

/* Adds the rows of docs/reference/diff.md to `rows`. A state's failure is its row's outcome, but a
 * preview fails if the store does. It stops early when it has taken some seconds, or its rows are
 * large: the rows then cover the first of the states, and at least one. */
enum status rollback_rows_add(const struct rollback_batch *batch, json_t *rows, struct error *err);
