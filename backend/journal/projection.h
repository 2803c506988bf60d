/* What a journal's entries add up to, kept in a node's memory and caught up on demand. Safe from
 * any thread. Callers that need the store at the same time share one request, and calls wait out a
 * failing store.
 *
 * An entry that cannot be read, is not understood, or is not the one that the next was written
 * after, is left out and noted as damage: it may have undone anything before it. The state is built
 * anew once an unreadable entry is mended, or the journal no longer has what was applied. */
#pragma once

#include "backend/journal/journal.h"

struct projection_rules {
    const char *journal;
    const char *subject; /* For messages, such as "the tokens". */
    const void *self;

    /* From a snapshot's document, or empty for NULL. Gives NULL if the document is of no use. */
    void *(*state_new)(const void *self, json_t *snapshot);
    void (*state_free)(void *state);
    /* Gets each sound entry in order. False if it is not understood. */
    bool (*apply)(void *state, const struct entry *entry);

    /* Optional: each entry whose number is a multiple of this is a snapshot, and changes nothing.
     * `save` gives its document, a new object, which may share only what never changes. */
    int64_t snapshot_every;
    json_t *(*save)(const void *state);

    /* Optional, in place of snapshots: the view is loaded from a sealed object, whose document also
     * comes from `save`. With `saves_view`, this node keeps that object up to date. */
    bool loads_view;
    bool saves_view;

    /* Optional, for when nothing can be loaded: gets entries from the newest back, until it can
     * name the first that still matters. 0 asks for the one before. */
    int64_t (*first_needed)(const void *self, const struct entry *entry);
};

struct projection_view {
    void *state;       /* Only to be read. */
    struct entry head; /* The last entry that was applied. */
    int64_t damaged;   /* The newest entry that is noted as damage, or 0. */
    char *damage;      /* What is wrong with it. */
    bool unreadable;   /* It is looked at again with each catch-up. */
    int64_t rewound;   /* The newest entry that accepts a rewind, or 0. It counts as damage. */
};

enum {
    PROJECTION_LATELY_MS = 1000 /* How old a view may be for FRESH_LATELY. */
};

enum freshness {
    FRESH_LATELY, /* As of a second ago at most, and of all that projection_update has appended. */
    FRESH_NOW,    /* As of the call. */
    FRESH_PACED,  /* The same, but waits its turn, so that callers cannot flood the store. */
};

/* Borrows `journals`, and what `rules` points to. */
struct projection *projection_new(struct journals *journals, const struct projection_rules *rules);
void projection_free(struct projection *projection);

/* After ST_OK the view stays as it is until projection_close, which must follow soon. */
enum status projection_open(struct projection *projection, enum freshness freshness,
                            const struct projection_view **view, struct error *err);
/* Makes one try to catch up, unless the view is FRESH_LATELY. For a caller that will soon open it.
 */
void projection_prefetch(struct projection *projection);
/* Whether that needs a request. */
bool projection_is_stale(struct projection *projection);
/* As projection_open, for the view as it is, however old. Never waits for the store. */
const struct projection_view *projection_peek(struct projection *projection);
void projection_close(struct projection *projection);

/* Without keys, anybody who can write to the store can have made the saved view, and no entry would
 * show it. If such a view was loaded, this builds it anew from the entries, and saves that. Call it
 * every few seconds, off the path of requests. Otherwise it makes no request. */
void projection_replace_unchecked(struct projection *projection);

/* As a journal_decider. It must not wait for anything. */
typedef enum status projection_decider(void *self, const struct projection_view *view,
                                       struct journal_draft *draft, struct error *err);

/* As journal_update: what is appended directly follows the view that `decide` last saw. */
enum status projection_update(struct projection *projection, projection_decider *decide, void *self,
                              struct entry *appended, struct error *err);

/* For whoever appends in another way, before each try.
 * ST_EXISTS: the entry after `head` is a snapshot's, and has been committed. */
enum status projection_snapshot_if_due(struct projection *projection, const struct entry *head,
                                       struct error *err);
