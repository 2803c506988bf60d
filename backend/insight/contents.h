/* What one version holds, as the protocol's lists. */
#pragma once

#include "backend/insight/paths.h"
#include "backend/ledger/side.h"

struct contents_query {
    const char *filter; /* A part of the address, in any letter case. May be NULL. */
    int64_t after;      /* The `next` of the page before, or 0. */
    int64_t limit;      /* Of resources. The first page has all outputs. */
    enum diff_show show;
    const json_t *variables; /* For secrets_add_variables. */
};

/* {"resources", "outputs", "next"}, from a side that is split. Fails as budget_reserve does. */
enum status contents_describe(const struct side *side, const struct contents_query *query,
                              json_t **reply, struct error *err);
