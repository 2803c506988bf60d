/* Being told of each version, event, record of a run and record of a rewind that this node commits.
 */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"

enum {
    OBSERVER_BACKLOG_MAX = 4096
};

/* Good only during the call. The entries are the listener's own copies, and are not unlocked. */
struct commit {
    const struct name *name; /* Its text is empty for a record that is about no state. */
    bool is_version;         /* With neither of these, it is an event. */
    bool is_of_run;
    const struct entry *entry;
    const struct entry *previous; /* Number 0 before the first. It may be damaged. */
    bool is_of_safeguards;        /* Then `name` has only a `text`, which may be a pattern. */
};

typedef void commit_listener(void *self, const struct commit *commit);

/* `listen` runs on a thread of its own, one commit at a time, so it can neither delay nor fail a
 * write. It misses commits while it is OBSERVER_BACKLOG_MAX behind, and those that landed without
 * this node learning of it; concurrent ones may come out of order. */
struct observer *ledger_observe(struct ledger *ledger, commit_listener *listen, void *self);

/* Due before the ledger is freed. Waits until the listener has been told of the backlog. */
void observer_free(struct observer *observer);

/* Waits until the listener has been told of every commit so far. */
void observer_wait(struct observer *observer);

/* How many commits the listener missed for being behind. */
int64_t observer_missed(const struct observer *observer);
