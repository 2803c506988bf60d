/* Rewinds across the whole store: finding them, accepting them, and following other nodes. rewind.h
 * says what a rewind is. */
#pragma once

#include "backend/journal/journal.h"

/* Checks every journal of which anything is remembered, and changes nothing. Gives a list of
 * {"journal", "head", "lost_head"} for those that are rewound, in the order of their names. */
enum status journals_find_losses(struct journals *journals, json_t **losses, struct error *err);

/* After journals_find_losses: accepts the whole store as it is, with `fields` in the record. */
enum status journals_accept(struct journals *journals, json_t *fields, struct error *err);

/* To be called every few seconds, from one thread. Takes up the rewinds and acceptances that other
 * nodes have recorded, and then checks each head that this node remembers. */
enum status journals_follow_rewinds(struct journals *journals, struct error *err);

/* Adds the journals that this node or the witness knows of, perhaps more than once. Does not ask
 * the store. */
void journals_add_remembered(struct journals *journals, struct strings *names);

/* Adds to the store's answer to `query` the folders that it lacks, though a journal in them is
 * known to have had entries. The page may then be over its limit. Does not ask the store. */
void journals_add_lost_folders(struct journals *journals, const struct store_query *query,
                               struct store_page *page);

/* How many journals this node knows to be rewound. */
int64_t journals_count_rewound(struct journals *journals);
