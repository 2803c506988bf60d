/* Which states read another one, by the data sources in their current versions.
 * docs/reference/audit.md describes the JSON. */
#pragma once

#include "backend/insight/index.h"
#include "backend/ledger/name.h"
#include "backend/tfstate/references.h"

struct consumers_query {
    /* NULL asks for every reference that has a location, in the states that pass `may_read`. */
    const struct name *name;
    struct text_test may_see;  /* The states to look into. */
    struct text_test may_read; /* Those of them whose values may be shown, such as a host. */
};

#define CONSUMER_FIELDS(X) X(text, state) X(state_reference_inline, reference)
CODEC_DECLARE(consumer, CONSUMER_FIELDS)

/* A state, or with `address` one of its data sources, that may be a consumer too. */
#define CONSUMER_GAP_FIELDS(X) X(text, state) X(text_or_null, address) X(text, message)
CODEC_DECLARE(consumer_gap, CONSUMER_GAP_FIELDS)

/* Gives {"consumers", "gaps"}: lists of those two, in the order of the states' names. It sees other
 * nodes' writes. A state that cannot be read is a gap, and no failure. */
enum status consumers_find(struct index *index, struct ledger *ledger,
                           const struct consumers_query *query, json_t **reply, struct error *err);
