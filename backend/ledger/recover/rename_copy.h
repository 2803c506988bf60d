/* Bringing a state's history to its new name. Each step can be repeated, by any node.
 * ST_EXISTS, from any of them: somebody else has appended a version to the new name. */
#pragma once

#include "backend/ledger/intent.h"

struct history_copy {
    struct state_pair *pair;
    const struct intent *intent;

    /* An event keeps its number unless the new name has events of its own. */
    json_t *numbers;       /* Of the new name's events, by the `write_id` of their originals. */
    json_t *event_numbers; /* For each event of the old name, the number that its copy has. */
    int64_t events_noted;  /* The newest event of the new name that `numbers` has. */
    int64_t events_copied; /* The newest event of the old name that has a copy. */
};

void history_copy_release(struct history_copy *copy);

/* Reads every version and event with its body.
 * ST_DAMAGED, or ST_REFUSED with CAUSE_KEY_MISSING: one of them could not be copied. */
enum status history_check_readable(struct ledger *ledger, const struct name *name,
                                   struct error *err);

/* Finds out how far the copy has got, and finishes the purges of both names. */
enum status history_copy_begin(struct history_copy *copy, struct error *err);

/* Copies one more version, with the intent in its record. */
enum status history_copy_next_version(struct history_copy *copy, struct error *err);

/* Copies the events, and all versions but the one that has closed the old name. Entries that the
 * new name has from before an earlier rename get their bodies back. */
enum status history_copy_all(struct history_copy *copy, struct error *err);

/* Removes the bodies of the versions up to `last`. Unless `copy` is NULL, it also copies the events
 * that have arrived meanwhile, and removes the bodies of all events. */
enum status history_remove(struct ledger *ledger, const struct name *name, int64_t last,
                           const struct intent *intent, struct history_copy *copy,
                           struct error *err);

/* Copies the remaining events, and then the last version without the intent, which opens the new
 * name to clients. */
enum status history_copy_end(struct history_copy *copy, struct error *err);
