/* Reads a range of a journal's entries in order, fetching several at a time:
 *
 *     SCOPED(journal_iterator) events = journal_backwards(journals, journal, head, 1, err);
 *
 *     for (struct entry *event; (event = journal_next(&events)) != NULL;) {
 *         ...
 *     }
 *     return events.status;
 */
#pragma once

#include "backend/journal/journal.h"

enum {
    JOURNAL_BATCH_MAX = 100
};

struct journal_iterator {
    enum status status; /* Why journal_next gave NULL: ST_OK at the end of the range. */
    /* How many entries the next fetch takes. A caller that expects to stop early may lower it; each
     * fetch makes it ten times larger, up to JOURNAL_BATCH_MAX. */
    size_t batch_size;

    struct journals *journals;
    char *journal;
    struct error *err;
    int64_t next; /* The first number that is not fetched yet. */
    int64_t left;
    bool backwards;
    struct entry *batch;
    size_t count;
    size_t given;
};

/* Both numbers are included, and are at or below a head. The range may be empty. `err` is filled if
 * the store fails. */
struct journal_iterator journal_forwards(struct journals *journals, const char *journal,
                                         int64_t first, int64_t last, struct error *err);
struct journal_iterator journal_backwards(struct journals *journals, const char *journal,
                                          int64_t last, int64_t first, struct error *err);
void journal_iterator_release(struct journal_iterator *iterator);

/* The next entry as journal_read gives it, so it may be damaged. It is good until the next call,
 * unless it is taken with entry_move. */
struct entry *journal_next(struct journal_iterator *iterator);
