/* What the ledger's own files share. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "backend/journal/journal.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "base/wait_limit.h"

struct ledger {
    struct ledger_options options;
    struct journals *journals;
    bool owns_journals;
    struct locks *locks;       /* Waits out failures, as `options.locks` does not. */
    struct cache *kept;        /* See refusal.c. */
    struct cache *waiting;     /* See waiting.c. */
    struct cache *head_bodies; /* This and the next: see head_cache.h. */
    struct cache *recent;
    struct wait_limit probing;
    atomic_bool was_ready;
    pthread_mutex_t observers_mutex;
    LIST_HEAD(, observer) observers;
};

/* `self` is the ledger. */
journal_listener observers_notify;

/* The steps of an admin's change. */
struct change_request;
struct server_lock;

/* Takes the server's lock, and checks `expect`. */
enum status change_begin(struct server_lock *server_lock, struct ledger *ledger,
                         const struct change_request *request, enum kind kind, struct error *err);
/* -1 if the state never had one. */
enum status change_find_highest_serial(const struct server_lock *server_lock,
                                       const struct name *name, int64_t *highest,
                                       struct error *err);
/* Commits `body` with a serial above every earlier one. */
enum status change_commit_raised(const struct server_lock *server_lock,
                                 const struct change_request *request, json_t *fields,
                                 struct body *body, struct entry *appended, struct error *err);
enum status change_commit(const struct server_lock *server_lock,
                          const struct change_request *request, json_t *fields,
                          const struct body *body, struct entry *appended, struct error *err);
