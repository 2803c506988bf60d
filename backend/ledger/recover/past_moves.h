/* Keeps a change to one state from silently taking back its half of a move. */
#pragma once

#include "backend/ledger/side.h"

/* ST_REFUSED: CAUSE_NOT_RESTORABLE, if that version ends a move. The message has the command that
 * takes back both halves. */
enum status past_move_check(const struct name *name, const struct entry *version,
                            struct error *err);

struct going_back {
    const struct name *name;
    const struct side *head;
    const struct side *source; /* The version or refusal whose content comes back. */
    const struct inventory *result;
    struct secrets *secrets;
};

/* Adds a warning for each move since the source that the result would take back in this state. */
enum status past_moves_warn(struct ledger *ledger, const struct going_back *change,
                            struct strings *warnings, struct error *err);
