/* The entries that order bodies removed, and what each covers.
 * docs/reference/format.md gives the format. */
#pragma once

#include "backend/journal/journal.h"
#include "backend/journal/ranges.h"

/* An entry of a state's `runs` journal orders a removal with `drop`: of all the bodies of its run,
 * or of those whose records have the mark; or of the uploads in `entries`, which no run has used.
 */
#define DROP_ALL "all"
#define DROP_SPENT "spent"
#define DROP_UNUSED "unused"
#define DROP_MARK "spent_at_end"

/* The journal whose entries can order the removal of the bodies in `journal`, for the caller to
 * free; NULL if none can. */
char *order_journal_for(const char *journal);

/* The entries that an order names by their numbers: ranges, by journal. The order that ends or
 * purges a run names none, since it covers the entries that have the run's number. */
json_t *order_targets(const struct entry *order_entry);

/* When the entry came into the store, as its record spells it. The `covers_until` of a purge or a
 * prune is the latest of these among its targets. So if the store loses a target and another entry
 * takes that number, the order does not cover the new one. */
const char *order_stamp(const struct entry *entry);

/* Whether `order_entry` is an order, and orders the removal of the body of `entry`. */
bool order_covers(const struct entry *order_entry, const struct entry *entry);

/* Whether it can cover any entry. */
bool entry_is_order(const struct entry *entry);

/* Adds to the fields of the state's event after `head` where the last order may be, so that a
 * reader need not look at the events in between. */
void order_stamp_event(const struct entry *head, json_t *fields);

/* False for the order with which every run ends, which nobody has asked for. */
bool order_is_asked_for(const struct entry *order);

/* Whether it is an order that a reader must allow for. A state's event needs `pins` for that. */
bool order_may_be_unfinished(const struct entry *entry);

/* Whether its writer first made sure that all earlier orders of its journal were finished. */
bool entry_follows_finished_orders(const struct entry *entry);

/* The number of the newest entry before this sound one that may be an order, or 0. */
int64_t entry_last_order_before(const struct entry *entry);
