/* Removing the bodies that runs leave. An entry of the book orders it, and the next is appended
 * only once that is done, so the head tells whether anything is left. */
#pragma once

#include "backend/runs/book.h"

/* Has `fields`, for the entry that ends or purges `run`, order the removal of its variables and its
 * plan's bundle; or of all that it has. */
void drop_order(json_t *fields, const json_t *run, bool everything);

/* Records the purge that `fields` orders, and carries it out. Takes `fields` over. `run` may be
 * NULL. ST_EXISTS: another writer was first, so read the runs and judge again. */
enum status drop_record(const struct book *book, json_t *fields, json_t *run, struct error *err);

/* Carries out what the head orders. */
enum status drop_finish(const struct book *book, struct error *err);

/* For a file or a piece of log that was stored after its job had ended. */
enum status drop_late(const struct book *book, int64_t number, struct journal_name journal,
                      int64_t entry, struct error *err);
