/* What the ledger's own files share. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "backend/journal/journal.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "base/lobby.h"

#define STATES_FOLDER "states"

struct ledger {
    struct ledger_options options;
    struct journals *journals;
    struct locks *locks;       /* Waits out failures, as `options.locks` does not. */
    struct cache *kept;        /* See refusal.c. */
    struct cache *upkeep;      /* See upkeep.c. */
    struct cache *waiting;     /* See waiting.c. */
    struct cache *head_bodies; /* This and the next: see head_cache.h. */
    struct cache *recent;
    struct lobby probing;
    atomic_bool was_ready;
    pthread_mutex_t observers_mutex;
    LIST_HEAD(, observer) observers;
};

/* `self` is the ledger. */
journal_witness observers_notify;

enum {
    /* One misnamed object can make a run of missing versions billions long. */
    DAMAGED_RUN_MAX = 1000
};

struct journal_name {
    char text[NAME_FLAT_MAX + 32];
};

struct journal_name versions_of(const struct name *name);
struct journal_name events_of(const struct name *name);
/* These three exist only for a state that has had remote runs. */
struct journal_name runs_of(const struct name *name);
struct journal_name run_files_of(const struct name *name);
struct journal_name run_logs_of(const struct name *name);

bool record_is(const json_t *record, const char *kind);
/* Of the lock that it was made under; empty if there was none. */
const char *record_lock_id(const json_t *record);

/* Looks at the newest event, and gives the record and body to put after it. Leaving `*fields` NULL
 * appends nothing. Called again whenever another writer was first. */
typedef enum status event_maker(void *self, const struct entry *newest, json_t **fields,
                                const struct body **body, struct error *err);

/* `number` becomes that of the new event, or 0 if there is none. */
enum status event_append(struct ledger *ledger, const struct name *name, event_maker *make,
                         void *self, int64_t *number, struct error *err);

/* The steps of an admin's change. */
struct change_request;
struct custody;

/* Takes the server's lock, and checks `expect`. */
enum status change_begin(struct custody *custody, struct ledger *ledger,
                         const struct change_request *request, const char *kind, struct error *err);
/* -1 if the state never had one. */
enum status change_find_highest_serial(const struct custody *custody, const struct name *name,
                                       int64_t *highest, struct error *err);
/* Commits `body` with a serial above every earlier one. */
enum status change_commit_raised(const struct custody *custody,
                                 const struct change_request *request, json_t *fields,
                                 struct body *body, struct entry *appended, struct error *err);
enum status change_commit(const struct custody *custody, const struct change_request *request,
                          json_t *fields, const struct body *body, struct entry *appended,
                          struct error *err);
