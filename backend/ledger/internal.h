/* What the ledger's own files share. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "backend/journal/journal.h"
#include "backend/ledger/guard/approval.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "base/wait_limit.h"

struct intent;
struct state_pair;

/* See intent.h. */
struct finisher {
    enum status (*finish)(void *self, struct state_pair *pair, const struct intent *intent,
                          struct error *err);
    void *self;
};

struct ledger {
    struct ledger_options options;
    struct journals *journals;
    bool owns_journals;
    struct locks *locks;       /* Waits out failures, as `options.locks` does not. */
    struct cache *kept;        /* See refusal.c. */
    struct cache *waiting;     /* See waiting.c. Shared like the journals. */
    struct cache *head_bodies; /* This and the next: see head_cache.h. */
    struct cache *recent;
    struct projection *safeguards; /* See guard/safeguards.h. */
    struct approval_rule approval;
    struct finisher finishers[KIND_COUNT];
    _Atomic int64_t probes_spent_until_ms;
    struct wait_limit probing;
    atomic_bool was_ready;
    struct locks_probe *locks_probe; /* NULL without a lock service. */
    pthread_mutex_t observers_mutex;
    LIST_HEAD(, observer) observers;
};

/* `self` is the ledger. */
journal_listener observers_notify;
