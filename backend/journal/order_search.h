/* Finding the orders that may be unfinished. */
#pragma once

#include "backend/journal/order.h"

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
