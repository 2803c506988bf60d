/* Finding a journal's newest entry in the store, and remembering it. rewind.c judges what is found.
 */
#pragma once

#include "backend/journal/witness.h"

/* Starts with the first two members and perhaps the next two, and the rest zeroed. */
struct head_search {
    struct journals *journals;
    const char *journal;
    int64_t likely;        /* The number that the head probably has. Only a hint. */
    bool likely_is_recent; /* Otherwise a listing looks beyond it. */

    struct entry remembered;  /* The head as this node knew it before. */
    struct sighting sighting; /* Of that. */
    struct entry head;
};

void head_search_release(struct head_search *search);

/* Fills `head` from the store. */
enum status head_find(struct head_search *search, struct error *err);

/* After head_find: whether the store has lost that entry, so that the journal ends before it or has
 * another in its place. One that is damaged, or missing while later ones are there, is not lost in
 * this sense. `head` moves on if the journal has grown meanwhile. */
enum status head_check_sighting(struct head_search *search, struct sighting sighting, bool *is_lost,
                                struct error *err);

/* What this node remembers of the head, without asking the store. */
struct sighting head_last_sighting(struct journals *journals, const char *journal);
