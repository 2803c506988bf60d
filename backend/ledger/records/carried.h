/* What a state's records carry forward, so that its newest event and its current version together
 * tell which refusals wait. journal_append copies `carried` from each record to the next. */
#pragma once

#include "base/codec.h"

/* In an event: the refusals that waited when version `checked_to` was current. It is complete only
 * if `after` is 0. */
#define WAITING_SET_FIELDS(X)                                                                      \
    X(number_or_zero, after)                                                                       \
    X(json, waiting) /* Ranges of ids. */                                                          \
    X(number_or_zero, checked_to)                                                                  \
    X(number_or_zero, decided_in) /* As that version has it. */                                    \
    X(json, retries)              /* Those that a retry may yet make current. */
CODEC_DECLARE(waiting_set, WAITING_SET_FIELDS)

/* An item of `retries`. Its `id` is 0 if the record does not say which refusal it is. */
struct possible_retry {
    int64_t serial;
    int64_t size;
    int64_t id;
    int64_t head; /* The version that was current when the write was refused. */
};

struct possible_retry possible_retry_at(const json_t *retries, size_t index);
void possible_retry_append(json_t *retries, struct possible_retry retry);

/* In a version: what the versions after number `after` have decided. */
#define DECIDED_SET_FIELDS(X)                                                                      \
    X(number_or_zero, after)                                                                       \
    X(json, decided)              /* Ranges of ids. */                                             \
    X(number_or_zero, decided_in) /* The newest adoption or merge. */
CODEC_DECLARE(decided_set, DECIDED_SET_FIELDS)
