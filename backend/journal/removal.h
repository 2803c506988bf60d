/* Removing a body on purpose. An event of the state says what is to go; then each of those entries
 * gets a seal without a salt that names the event. docs/format.md gives the format. */
#pragma once

#include "backend/journal/journal.h"

/* An entry of a state's `runs` journal orders a removal with `drop`: of all the bodies of its run,
 * or of those whose records have the mark; or of the uploads in `entries`, which no run has used.
 */
#define DROP_ALL "all"
#define DROP_SPENT "spent"
#define DROP_UNUSED "unused"
#define DROP_MARK "spent_at_end"

/* Whether `event` orders the removal of the body of `entry`. */
bool removal_covers(const struct entry *event, const struct entry *entry);

/* Drops body and salt, unless they are gone. Needs no key, and no sound body.
 * ST_DAMAGED: the object is gone, or its record is damaged. */
enum status removal_apply(struct journals *journals, const char *journal, int64_t number,
                          const struct entry *event, struct error *err);

/* The journal that has the event of a purged entry, for the caller to free. */
char *removal_events_journal(const struct entry *entry);

/* Ranges are a JSON list of [first, last], ascending. `number` is above all that it has. */
void ranges_add(json_t *ranges, int64_t number);

struct range {
    int64_t first;
    int64_t last;
};

struct range ranges_at(const json_t *ranges, size_t index);
