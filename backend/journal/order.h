/* The entries that order bodies removed: what each covers, and which of them may be unfinished.
 * docs/reference/format.md gives the format. */
#pragma once

#include "backend/journal/journal.h"

/* An entry of a state's `runs` journal orders a removal with `drop`: of all the bodies of its run,
 * or of those whose records have the mark; or of the uploads in `entries`, which no run has used.
 */
#define DROP_ALL "all"
#define DROP_SPENT "spent"
#define DROP_UNUSED "unused"
#define DROP_MARK "spent_at_end"

struct range {
    int64_t first;
    int64_t last;
};

/* Ranges are a JSON list of [first, last], ascending. `number` is above all that it has. */
void ranges_add(json_t *ranges, int64_t number);
struct range ranges_at(const json_t *ranges, size_t index);
bool ranges_contain(const json_t *ranges, int64_t number);
int64_t ranges_count(const json_t *ranges);
/* These two take NULL for no ranges, and give a new list. */
json_t *ranges_with(const json_t *ranges, int64_t number);
json_t *ranges_without(const json_t *ranges, const json_t *removed);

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

/* The orders of one journal that may be unfinished, newest first. In a state's events that is the
 * newest pin, unpin, purge or prune alone. */
struct orders {
    struct entry *items;
    size_t count;
    int64_t damaged; /* A later entry that cannot be read, and may have been an order; or 0. */
};

void orders_release(struct orders *orders);

/* As of `head`, or as of now if that is NULL. A node looks at each entry only once. */
enum status orders_read(struct journals *journals, const char *journal, const struct entry *head,
                        struct orders *orders, struct error *err);

/* Those that may cover entries of `journal`, as of now. Read them before the entries: an order that
 * is no longer among them is finished. */
enum status orders_read_for(struct journals *journals, const char *journal, struct orders *orders,
                            struct error *err);

/* The same for one entry, which is spared the failure to read an entry that cannot cover it. */
enum status orders_read_for_entry(struct journals *journals, const char *journal, int64_t number,
                                  struct orders *orders, struct error *err);

/* The order that has yet to remove the body of `entry`, or NULL. */
const struct entry *orders_covering(const struct orders *orders, const struct entry *entry);

/* A blank entry if there is none. */
const struct entry *orders_newest(const struct orders *orders);
