/* Finding a journal's newest entry in the store, and remembering it. rewind.c judges what is found.
 */
#pragma once

#include "backend/journal/witness.h"
#include "base/parallel.h"

struct head_search {
    struct journals *journals;
    const char *journal;
    struct witness_slot witness; /* It is read during the search, unless it has its answer. */

    struct entry remembered;  /* The head as this node knew it before. */
    struct sighting sighting; /* Of that. */
    struct entry head;
};

struct head_search head_search_start(struct journals *journals, const char *journal);
void head_search_release(struct head_search *search);

/* Fills `head` from the store. */
enum status head_find(struct head_search *search, struct error *err);

/* After head_find: whether the store has lost that entry, so that the journal ends before it or has
 * another in its place. One that is damaged, or missing while later ones are there, is not lost in
 * this sense. `head` moves on if the journal has grown meanwhile. */
enum status head_check_sighting(struct head_search *search, struct sighting sighting, bool *is_lost,
                                struct error *err);

/* Makes the few calls that confirm a head. They run side by side, unless the store has been
 * answering faster than that is worth a thread. */
enum status head_run_calls(struct journals *journals, size_t count, parallel_step *call, void *self,
                           struct error *err);

/* What this node remembers of the head, without asking the store. */
struct sighting head_last_sighting(struct journals *journals, const char *journal);
