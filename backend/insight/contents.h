/* What one version holds, as the protocol's lists. */
#pragma once

#include "backend/insight/paths.h"
#include "backend/ledger/side.h"

struct contents_query {
    const char *filter; /* A part of the address, in any letter case. May be NULL. */
    int64_t after;      /* The `next` of the page before, or 0. */
    int64_t limit;      /* Of resources. The first page has all outputs. */
    enum diff_show show;
};

/* {"resources", "outputs", "next"}, from a side that is split. */
json_t *contents_describe(const struct side *side, const struct contents_query *query);
