/* Looking for a secret in the logs of runs. A log is stored in pieces, between those of other logs,
 * and a secret may begin in one piece and end in a later one. */
#pragma once

#include "backend/journal/journal.h"
#include "base/text_finder.h"

enum {
    LOG_SEARCH_STREAMS = 4
};

/* Start one with the first three members, which are borrowed. */
struct log_search {
    struct journals *journals;
    const char *journal;
    struct span secret;
    struct log_stream {
        int64_t first; /* The entry at which its log begins. */
        struct text_finder *finder;
    } streams[LOG_SEARCH_STREAMS];
    size_t opened;
};

void log_search_release(struct log_search *search);

/* Takes the pieces in order, from any entry on: it reads what it needs of earlier ones. `found`
 * says whether the secret ends in this piece, or in one of those. */
enum status log_search_add(struct log_search *search, const struct entry *piece, struct body *body,
                           bool *found, struct error *err);
