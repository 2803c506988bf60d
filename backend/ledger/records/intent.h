/* What a version says of a change to two states. See ledger/intent.h. */
#pragma once

#include "backend/ledger/records/authorship.h"
#include "base/error.h"

/* `done_at` is for a state that the change closes for good, whose head therefore keeps the intent:
 * the change is finished once `to` has that version. `details` is for the kind's finisher. */
#define INTENT_FIELDS(X)                                                                           \
    X(kind, kind)                                                                                  \
    X(text_or_null, id)                                                                            \
    X(text_or_null, from)                                                                          \
    X(text_or_null, to)                                                                            \
    X(authorship_inline, by)                                                                       \
    X(number_or_zero, done_at)                                                                     \
    X(json, details)
CODEC_DECLARE(intent, INTENT_FIELDS)

/* By their `id`. False if either is blank. */
bool intents_are_same(struct intent a, struct intent b);

/* Whoever asked for the change. Every step is recorded as theirs, whichever node takes it. */
struct actor intent_actor(const struct intent *intent);

/* ST_REFUSED: CAUSE_UNFINISHED. */
enum status intent_refuse(const struct intent *intent, struct error *err);
