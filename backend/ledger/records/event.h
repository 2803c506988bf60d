/* The record of an event: what happened to a state without changing it. */
#pragma once

#include "backend/ledger/records/version.h"

#define EVENT_FIELDS(X)                                                                            \
    X(kind, kind)                                                                                  \
    X(authorship_inline, by)                                                                       \
    /* A refusal, or its repeat. `refusal` is also what a purge took. */                           \
    X(content_facts_inline, content)                                                               \
    X(lock_stamp, lock)                                                                            \
    X(text_or_null, run)                                                                           \
    X(text_or_null, error)                                                                         \
    X(text_or_null, message)                                                                       \
    X(number_or_none, head)                                                                        \
    X(number_or_zero, read_version)                                                                \
    X(flag, by_identity)                                                                           \
    X(number_or_zero, refusal)                                                                     \
    /* A dismissal, which also has `refusal` and `head`. */                                        \
    X(json, decides)                                                                               \
    X(waiting_set, carried)                                                                        \
    /* A forced unlock or a takeover. */                                                           \
    X(lock_view, holder)                                                                           \
    /* A pin, an unpin, a purge or a prune. */                                                     \
    X(json, pins)                                                                                  \
    X(number_or_none, pruned_to)                                                                   \
    X(number_or_zero, of_version)                                                                  \
    X(text_or_null, covers_until)                                                                  \
    X(json, copies)                                                                                \
    X(json, versions)                                                                              \
    /* The removal of bodies that a rename has copied, with `versions`. */                         \
    X(json, events)                                                                                \
    X(text_or_null, renamed_to)                                                                    \
    /* A reveal. */                                                                                \
    X(text_or_null, compared)                                                                      \
    X(text_or_null, resource)
CODEC_DECLARE(event, EVENT_FIELDS)

/* As version_of and version_start. */
struct event event_of(const struct entry *entry);
struct event event_start(enum kind kind, const struct actor *actor, const char *reason);

/* The id of the kept bytes that an event is about; 0 if it is about none. */
int64_t refusal_id(const struct entry *event);
