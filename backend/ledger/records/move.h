/* What a version says of a move between two states. See ledger/recover/move.h. */
#pragma once

#include "base/codec.h"

/* One of `to` and `from` is set, and names the other state. `other_version` is the version of `to`
 * that gets the resource, or the last version of `from` that had it. */
#define MOVE_FIELDS(X)                                                                             \
    X(text_or_null, id)                                                                            \
    X(text_or_null, to)                                                                            \
    X(text_or_null, from)                                                                          \
    X(text, address)                                                                               \
    X(text, other_address)                                                                         \
    X(number, other_version)
CODEC_DECLARE(move, MOVE_FIELDS)

/* Never NULL. */
const char *move_other_state(const struct move *move);

/* The command that takes back a move which the state `name` has recorded. To free. */
char *move_undo_command(const struct move *move, const char *name);
