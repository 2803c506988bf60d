/* What the index's own files share. Calls go one way: from index.c to worker.c; from that and the
 * queries (audit.c, blame.c, search.c) to changes.c and catalog.c; and from those to the rest. */
#pragma once

#include <pthread.h>

#include "backend/insight/index.h"
#include "backend/journal/order.h"
#include "backend/ledger/follow.h"
#include "backend/tfstate/delta.h"
#include "backend/tfstate/inventory.h"
#include "backend/tfstate/secret.h"
#include "base/budget.h"
#include "base/ticker.h"

/* When all the states were last looked at. Zeroed: never. */
struct sweep {
    int64_t wall_ms;
    int64_t steady_ms;
    int64_t epoch;
    int64_t missed; /* By the observer, until then. */
};

/* Only the ticker's thread uses it. */
struct worker {
    int64_t marks; /* The index's, when the last rest began. */
    int rests;     /* Since the last round. */
    int64_t sweep_after_ms;
    int64_t catalog_after_ms;
    int64_t scrub_after_ms;
};

struct index {
    struct ledger *ledger;
    const struct clock *clock;
    struct budget *budget;
    struct variable_source variables;
    struct db *db;
    int64_t sweep_ms;
    int64_t catch_up_ms;
    struct observer *observer; /* NULL without a thread. */
    struct ticker *ticker;
    struct worker worker;
    _Atomic bool stopping;

    pthread_mutex_t mutex; /* Guards the rest, and is never held across other work. */
    json_t *uncatalogued;  /* Names, each with the `marks` of when it was last added. */
    json_t *uncompared;    /* Likewise. */
    int64_t marks;
    json_t *variable_revisions; /* By state: those that its rows are known to follow. */
    struct sweep swept;
};

/* One query's or one round's catching up. */
struct effort {
    struct index *index;
    struct journals *journals;
    int64_t deadline_ms;
    bool unasked; /* It is the thread's, and no query waits for it. */
};

/* effort.c */

enum store_failures {
    FAILURES_RETRIED,
    FAILURES_NOT_RETRIED,
};

/* A `limit_ms` of 0 is none. */
struct effort effort_start(struct index *index, enum store_failures failures, int64_t limit_ms);
bool effort_is_over(const struct effort *effort);

/* Runs `attempt` again if the index lost something meanwhile. */
typedef enum status index_attempt(struct index *index, const void *query, json_t **reply,
                                  struct error *err);
enum status index_answer(struct index *index, index_attempt *attempt, const void *query,
                         json_t **reply, struct error *err);

/* backlog.c */

/* For the two sets of names. A name stays if it was added again since `copy` was made. */
void backlog_add(struct index *index, json_t *backlog, const char *name);
json_t *backlog_copy(struct index *index, const json_t *backlog);
void backlog_remove(struct index *index, json_t *backlog, const json_t *copy, const char *name);

/* One that would start now. */
struct sweep index_sweep_now(struct index *index);
/* False if the thread has made none, or it is older than that, or no longer counts. */
bool index_last_sweep(struct index *index, int64_t age_max_ms, struct sweep *sweep);

/* worker.c */

struct ticker *worker_start(struct index *index);

/* track.c: a journal, with its head as the store has it now. */
struct track {
    char *journal;
    struct name state;
    int64_t id;
    struct entry head;
    int64_t compared;
    int64_t copied;
    int64_t removals;
};

void track_release(struct track *track);

/* Whether the state is so large that it is left to the first query that needs it. */
bool effort_passes_over(const struct effort *effort, const struct track *track);

/* Forgets the journal first if the store no longer has the entries that were indexed. */
enum status track_open(const struct effort *effort, const char *journal, struct track *track,
                       struct error *err);
enum status track_open_versions(const struct effort *effort, const char *state, struct track *track,
                                struct error *err);
/* Whether the store still has the entry with that number and hash, which a restore from a backup
 * may undo. A NULL `hash` is that of any entry. */
enum status track_holds(const struct effort *effort, const struct track *track, int64_t number,
                        const char *hash, bool *holds, struct error *err);
enum status track_forget(struct index *index, const struct track *track, struct error *err);

/* Forgets the states whose variables have changed, since their rows may show what is now secret.
 * Due before addresses or ids are shown. */
enum status track_follow_variables(struct index *index, struct error *err);

/* The states that are listed or indexed, as the keys of an object. `prefix` may be NULL. */
enum status track_names(const struct effort *effort, const char *prefix, json_t **names,
                        struct error *err);

/* The record as the index keeps it, for the caller to free; NULL if it is damaged. */
char *track_record_text(const struct entry *entry);

/* removed.c: due before anything that comes from a state's bodies is shown. */

/* As track_open_versions. */
enum status removed_open_versions(const struct effort *effort, const struct name *name,
                                  struct track *track, struct error *err);
/* One request, unless there is something new. `dropped` says whether there was. */
enum status removed_drop(const struct effort *effort, const struct name *name, bool *dropped,
                         struct error *err);

/* snapshot.c: a version's content, or why it cannot be read. A delete has an empty inventory. */
struct snapshot {
    int64_t number;
    const char *gap; /* A cause's name, or NULL. */
    struct entry entry;
    struct inventory inventory;
};

/* Fills `secrets` with what the index must not keep of a version. */
enum status snapshot_secrets(struct index *index, const struct track *track,
                             const struct snapshot *snapshot, struct secrets *secrets,
                             struct error *err);

void snapshot_release(struct snapshot *snapshot);
enum status snapshot_read(const struct effort *effort, const struct track *track, int64_t number,
                          struct snapshot *snapshot, struct error *err);

/* changes.c */

/* Compares the versions from `last` down to `first` that are not yet, as long as the effort lasts.
 * Raises the track's `compared` if that leaves none out. */
enum status changes_catch_up(const struct effort *effort, struct track *track, int64_t first,
                             int64_t last, struct error *err);

/* net_changes.c */

/* Counts the net changes that were asked for, from the version `top` down, as long as the effort
 * lasts. It leaves the rest to the index's thread. */
enum status net_changes_catch_up(const struct effort *effort, const struct track *track,
                                 int64_t top, struct error *err);

/* accesses.c */

/* Puts the reads, denials and gaps from `since_ms` on into the table `records`.
 * ST_REFUSED: CAUSE_TOO_LARGE, if the index is in memory and has no room for them. */
enum status accesses_catch_up(const struct effort *effort, int64_t since_ms, struct error *err);
/* The same for the first few batches of `range` that may have rows from `since_ms` on. Lowers
 * `range->last` to the last one that it took. */
enum status accesses_copy_some(const struct effort *effort, const struct track *track,
                               int64_t since_ms, struct range *range, struct error *err);
void accesses_forget(struct index *index);

/* gone.c */

/* About how much room gone_put takes for all rows; 0 if it keeps none of them. */
size_t gone_rows_bytes(const struct delta *delta);
/* Keeps the object, if the row of version `number` removes or replaces one. */
void gone_put(struct db *db, const struct track *track, int64_t number, const struct delta_row *row,
              struct secrets *secrets);

/* catalog.c */

/* The text, or else NULL. */
struct db_value column_unless_empty(const char *text);
struct db_value column_unless_secret(struct secrets *secrets, const char *text);

/* Takes the head's instances, unless the catalog has them or later ones. */
enum status catalog_put(struct index *index, const struct track *track, const struct snapshot *head,
                        struct error *err);

/* Brings up to date the states that are the keys of `names`, as long as the effort lasts. Those
 * that it could not are added to the list `left`, and stay in the index's backlog. */
void catalog_catch_up(const struct effort *effort, json_t *names, json_t *left);
