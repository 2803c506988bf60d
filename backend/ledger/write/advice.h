/* What to do about a refused write. */
#pragma once

#include "backend/ledger/write/standing.h"

/* What is known of one state's refusals now. Start with `ledger` and `name`. */
struct refusal_review {
    struct ledger *ledger;
    const struct name *name;
    struct entry head;
    struct standings standings;
    bool is_locked; /* By a client. */
};

void refusal_review_release(struct refusal_review *review);

/* Covers the refusals with these ids. */
enum status refusal_review_load(struct refusal_review *review, struct range ids, struct error *err);

/* Gives a list of {"text", "command", "action"} for a refusal's event. The first step that has an
 * action is the one that is recommended. */
json_t *refusal_advice(const struct refusal_review *review, const struct entry *event,
                       bool is_purged);
