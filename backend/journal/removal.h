/* Removing bodies on purpose, for purges, prunes and the end of a run alike. An order is recorded
 * first; then each entry that it covers gets a seal without a salt that names the order. Any node
 * can finish an order, any number of times. It needs no sound body, and no key but that of the MAC.
 */
#pragma once

#include "backend/journal/order_search.h"

/* Adds, with removal_add_range, the entries that may belong to the run that `order` ends or purges.
 */
typedef enum status removal_finder(void *self, const struct entry *order, json_t *targets,
                                   struct error *err);

struct removal {
    struct journals *journals;
    const char *journal;  /* That has the orders. */
    removal_finder *find; /* Only for a journal of runs. */
    void *self;
};

/* Removes whatever else the store holds that came from the bodies of `journal`, up to the entry
 * `last`. It is called before those go, by each node that works on the order. */
typedef enum status removal_listener(void *self, struct journals *journals, const char *journal,
                                     int64_t last, struct error *err);

/* Before any other call. */
void journals_use_removal_listener(struct journals *journals, removal_listener *listener,
                                   void *self);

/* A range that starts at 0 is empty. */
void removal_add_range(json_t *targets, const char *journal, struct range range);

/* Removes whatever the journal's orders have left, as of `head`, or as of now if that is NULL.
 * `orders` gets them. An entry whose record is damaged cannot be resealed, and is passed over. */
enum status removal_finish(const struct removal *removal, const struct entry *head,
                           struct orders *orders, struct error *err);

/* Gives the record of the order that is to follow `head`; leaving `*fields` NULL records nothing.
 * The `earlier` orders are finished. Otherwise as a journal_decider. */
typedef enum status removal_decider(void *self, const struct entry *head,
                                    const struct orders *earlier, json_t **fields,
                                    struct error *err);

/* Finishes the earlier orders, records the next, and carries it out. `number` becomes that order's,
 * or 0 if there is none. */
enum status removal_record(const struct removal *removal, removal_decider *decide, void *self,
                           int64_t *number, struct error *err);

/* Removes one body, if `order` covers it. For an entry that was stored after its order. */
enum status removal_apply(struct journals *journals, const struct entry *order, const char *journal,
                          int64_t number, struct error *err);

/* The members that a seal gets when `order` removes its body. */
json_t *removal_notes(const struct entry *order);
