/* Brings every body in a store under the newest key. Safe beside live writes, and safe to stop at
 * any point: another run does what is left. */
#pragma once

#include "backend/journal/journal.h"

struct rekey_tally {
    int64_t entries;
    int64_t rewritten;
    int64_t failed;
};

/* Both are called on the caller's thread. */
struct rekey_watcher {
    /* An entry is damaged, or its key is missing. It stays as it is, and the run goes on. */
    void (*on_problem)(void *self, const char *message);
    void (*on_progress)(void *self, const struct rekey_tally *tally);
    void *self;
};

/* `journals` must use keys whose newest is `target`. Fails only if the store does. */
enum status rekey_store(struct journals *journals, const struct key_id *target,
                        const struct rekey_watcher *watcher, struct rekey_tally *tally,
                        struct error *err);
