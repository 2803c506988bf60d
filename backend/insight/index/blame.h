/* What each version of a state changed. docs/reference/audit.md describes the JSON. */
#pragma once

#include "backend/insight/index.h"
#include "backend/ledger/name.h"
#include "backend/tfstate/address.h"

/* Adds `changes` or `gap` to each of `versions`, a list of Version objects with the newest first.
 * It takes a fraction of the index's patience, and waits out no failure. A version that it does not
 * get to is marked `pending`. */
void blame_add_counts(struct index *index, const struct name *name, json_t *versions);

/* The same for the net change of each of `operations`, a list of objects with the numbers `before`
 * and `last`. */
void blame_add_net_counts(struct index *index, const struct name *name, json_t *operations);

struct blame_query {
    const struct name *name;
    const struct address *address;
    int64_t below;              /* Only versions below this one. 0: all. */
    struct suggestion *nearest; /* If no version is found, is offered every address. May be NULL. */
};

/* Gives {"versions", "gaps", "pending"} and perhaps "next", a number. A version has `number`,
 * `record` as text, `changes`, and `base`.
 * ST_REFUSED: CAUSE_NO_STATE. */
enum status blame_find(struct index *index, const struct blame_query *query, json_t **reply,
                       struct error *err);
