/* Goes through all the journals that the store lists. */
#pragma once

#include "backend/journal/journal.h"

/* Adds the names of all journals. A store that has vanished lists as empty. */
enum status journals_list_names(struct store *store, struct strings *names, struct error *err);

/* Any status but ST_OK ends the walk, and is its result. */
typedef enum status journal_visitor(void *self, const char *journal, const struct entry *head,
                                    struct error *err);

enum status journals_walk(struct journals *journals, journal_visitor *visit, void *self,
                          struct error *err);
