/* What is known of a journal's newest entry outside the store, and the lock service's copy of that.
 * A lock service that fails is passed over: only the detection of a rewind depends on it. */
#pragma once

#include "backend/journal/journal.h"
#include "lockd/locks.h"

/* Says that an entry was in the store. */
struct sighting {
    int64_t number; /* 0: nothing is known. */
    struct sha256 record;
    int64_t seen_ms; /* From journals_time_ms. */
    bool lost;       /* A node has found that it no longer is. */
};

/* The wall time, but never before a time that this node has read in a sighting or an acceptance. So
 * those are in their true order even between nodes whose clocks differ. */
int64_t journals_time_ms(struct journals *journals);
void journals_note_time(struct journals *journals, int64_t time_ms);

/* Of a sound entry that the store has just confirmed. */
struct sighting sighting_of(struct journals *journals, const struct entry *entry);

/* A lock service that has failed slowly is not asked for a while. This asks it all the same, and
 * ends that pause if it answers. */
void witness_end_pause(struct journals *journals);

/* Asks the lock service, unless a caller's own call has answered `given`, which also ends a pause.
 * `given` may be NULL. */
struct witness_slot witness_read(struct journals *journals, const char *journal,
                                 const struct witness_slot *given);
/* Number 0 if there was no answer, or the witness is empty. */
struct sighting witness_sighting(struct journals *journals, const struct witness_slot *slot);

/* Replaces what `slot` holds, unless another node has changed that since it was read. */
void witness_replace(struct journals *journals, struct witness_slot *slot,
                     struct sighting sighting);

/* Notes `entry` unless the witness has a later one, or one that is lost. */
void witness_raise(struct journals *journals, struct witness_slot *slot, const struct entry *entry);

/* Adds the journals that have a witness. Fails if the lock service does. */
enum status witness_list(struct journals *journals, struct strings *names, struct error *err);
/* The same as of ten seconds ago at most, or of when the lock service last answered, so that not
 * every page of a list asks for all of them. Some may have a witness no longer. */
void witness_list_cached(struct journals *journals, struct strings *names);
