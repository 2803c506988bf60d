/* How each of a state's refusals stands: it waits, or it was decided. This is worked out from the
 * events and versions themselves. waiting.h has the cheap way to learn only which ones wait. */
#pragma once

#include "backend/journal/ranges.h"
#include "backend/ledger/write/retry.h"

/* The protocol's Decision. `how` is a kind of record, or one of the two words below. */
#define DECISION_FIELDS(X)                                                                         \
    X(text_or_null, how)                                                                           \
    X(text_or_null, time)                                                                          \
    X(text_or_null, actor)                                                                         \
    X(text_or_null, actor_name)                                                                    \
    X(text_or_null, reason)                                                                        \
    X(number_or_zero, version)                                                                     \
    X(number_or_zero, with_refusal)
CODEC_DECLARE(decision, DECISION_FIELDS)

#define DECISION_RETRY "retry"
/* An earlier release wrote a version after the refusal, or the decision's record is damaged. */
#define DECISION_CLEARED "cleared"

struct standing {
    int64_t id;
    json_t *decision; /* NULL while it waits. */
    json_t *repeats;  /* Who sent the same bytes again, newest first; or NULL. */
    /* The rest is from the last time that these bytes were refused. */
    int64_t event;
    int64_t head;
    int64_t serial;
    int64_t size;
    bool may_be_retried;
    bool is_of_earlier_release;
    int64_t dismissed_at_head; /* NUMBER_NONE unless it was dismissed since. */
};

/* By id, ascending. A damaged event counts as a refusal unless a later event shows otherwise. */
struct standings {
    struct standing *items;
    size_t count;
};

void standings_release(struct standings *standings);

/* For the refusals with these ids, as of event `newest` and the reader's head. */
enum status standings_load(struct version_reader *versions, struct range ids, int64_t newest,
                           struct standings *standings, struct error *err);

/* The same for all that may wait, given the complete set `known` of an earlier event `since`. It
 * reads no event up to that one. Each of the set's retries must have its id. */
enum status standings_load_since(struct version_reader *versions, struct waiting_set known,
                                 int64_t since, int64_t newest, struct standings *standings,
                                 struct error *err);

/* NULL if there is no such refusal among them. */
const struct standing *standings_find(const struct standings *standings, int64_t id);
