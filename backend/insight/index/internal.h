/* What the index's own files share. Calls go one way: from index.c to worker.c; from that and the
 * queries to catch_up.c and changes.c; and from those to the rest. */
#pragma once

#include <pthread.h>

#include "backend/insight/index.h"
#include "backend/journal/feed.h"
#include "backend/journal/ranges.h"
#include "backend/ledger/follow.h"
#include "backend/tfstate/delta.h"
#include "backend/tfstate/inventory.h"
#include "backend/tfstate/secret.h"
#include "base/budget.h"
#include "base/parallel.h"
#include "base/ticker.h"

enum {
    INDEX_PARTS =
        16, /* Of the snapshot. Each state is in one, and the system journals in the first. */
    ALL_PARTS = (1 << INDEX_PARTS) - 1,
    /* States from this size on are read one at a time, so that each has all the memory. */
    LARGE_STATE_BYTES = 1024 * 1024,
};

/* Only the ticker's thread uses it. */
struct worker {
    int64_t marks;  /* The index's, when the last rest began. */
    int rests;      /* Since the last round. */
    bool is_behind; /* Its last round ran out of time. */
    int64_t retry_after_ms;
    int64_t save_after_ms;
    int64_t sweep_after_ms;
    int64_t scrub_after_ms;
};

struct index {
    struct ledger *ledger;
    const struct clock *clock;
    struct budget *budget;
    struct variable_source variables;
    struct db *db;
    struct sha256_hex layout; /* Of its snapshot. */
    bool has_thread;
    int64_t sweep_pause_ms;
    int64_t catch_up_ms;
    struct observer *observer; /* NULL without a thread. */
    struct ticker *ticker;
    struct worker worker;
    _Atomic bool stopping;

    pthread_mutex_t loading;
    _Atomic int64_t unsaved; /* The heads that have changed since a snapshot was loaded or saved. */
    _Atomic int64_t saved_place; /* In the feed, at that time. */
    _Atomic int64_t unsaved_sweeps;
    _Atomic int64_t saved_parts; /* Rises while a save gets on. */
    _Atomic unsigned bad_parts;  /* Those of the snapshot that could not be loaded. */

    pthread_mutex_t mutex;      /* Guards the rest, and is never held across other work. */
    json_t *uncompared;         /* The names of states, as keys. */
    int64_t marks;              /* Counts the times that one was added. */
    json_t *variable_revisions; /* By state: those that its comparisons are known to follow. */
};

/* One query's or one round's catching up. */
struct effort {
    struct index *index;
    struct journals *journals;
    int64_t deadline_ms;
    bool unasked;       /* It is the thread's, and no query waits for it. */
    bool may_not_sweep; /* Only for the thread: a sweep that is due is left for later. */
    bool is_last;       /* It goes on although the node is stopping. */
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

/* Has the thread compare the state's versions. */
void index_compare_later(struct index *index, const char *state);

/* Whether the thread leaves a state of this size to the first query that needs it. */
bool effort_passes_over(const struct effort *effort, int64_t size);

/* The same as parallel_for, with enough threads for a store that is far away. */
enum status effort_in_parallel(size_t count, parallel_step *step, void *self, struct error *err);

/* track.c: a journal, with its head as the store has it now. */
struct track {
    char *journal;
    struct name state;
    int64_t id;
    struct entry head;
    int64_t compared;
    int64_t removals;
};

void track_release(struct track *track);

/* Forgets the journal first if the store no longer has the entries that were indexed. */
enum status track_open(const struct effort *effort, const char *journal, struct track *track,
                       struct error *err);
enum status track_open_versions(const struct effort *effort, const char *state, struct track *track,
                                struct error *err);
/* Whether the store still has the entry with that number and hash, which a restore from a backup
 * may undo. A NULL `hash` is that of any entry. */
enum status track_holds(const struct effort *effort, const char *journal, const struct entry *head,
                        int64_t number, const char *hash, bool *holds, struct error *err);
enum status track_forget(struct index *index, const struct track *track, struct error *err);

/* Forgets the states whose variables have changed, since their rows may show what is now secret.
 * Due before addresses or ids are shown. */
enum status track_follow_variables(struct index *index, struct error *err);

/* The record as the index keeps it, for the caller to free; NULL if it is damaged. */
char *track_record_text(const struct entry *entry);

/* removed.c: due before anything that comes from a state's bodies is shown. */

/* As track_open_versions. */
enum status removed_open_versions(const struct effort *effort, const struct name *name,
                                  struct track *track, struct error *err);
/* One request, unless there is something new. `dropped` says whether there was. */
enum status removed_drop(const struct effort *effort, const struct name *name, bool *dropped,
                         struct error *err);

/* The same for a caller that knows the event of the newest removal. */
void removed_drop_up_to(const struct effort *effort, const struct name *name, int64_t event);
/* The same for all states, by the removals in the timeline. */
void removed_drop_recorded(const struct effort *effort);

/* scanned.c: a version's content, or why it cannot be read. A delete has an empty inventory. */
struct scanned_version {
    int64_t number;
    const char *gap; /* A cause's name, or NULL. */
    struct entry entry;
    struct inventory inventory;
};

void scanned_version_release(struct scanned_version *version);
enum status scanned_version_read(const struct effort *effort, const struct name *state,
                                 int64_t number, struct scanned_version *version,
                                 struct error *err);

/* Adds the values of the state's secret variables. */
enum status variables_add_secrets(struct index *index, const struct name *state,
                                  struct secrets *secrets, struct error *err);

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
/* ST_REFUSED: CAUSE_TOO_LARGE, if taking in the whole access log would need many requests. */
enum status accesses_check_few_left(const struct effort *effort, struct error *err);
void accesses_forget(struct index *index);

/* gone.c */

/* About how much room gone_put takes for all rows; 0 if it keeps none of them. */
size_t gone_rows_bytes(const struct delta *delta);
/* Keeps the object, if the row of version `number` removes or replaces one. */
void gone_put(struct db *db, const struct track *track, int64_t number, const struct delta_row *row,
              struct secrets *secrets);

/* following.c: how far the feed has been followed. */

#define FOLLOWING_FIELDS(X)                                                                        \
    X(number, id) X(text, position) X(number, unlisted) X(number, demands) X(text, variables)
CODEC_DECLARE(following, FOLLOWING_FIELDS)

/* Gives the row, for json_decref. It is NULL until the snapshot has been looked for. */
enum status following_read(struct index *index, json_t **row, struct error *err);
enum status following_start(struct index *index, const json_t *position, unsigned unlisted,
                            struct error *err);
enum status following_demand_sweep(struct index *index, struct error *err);

/* Marks the journals that have changed since `position`, which is encoded. */
enum status following_mark_since(struct index *index, const json_t *position, bool *sweep_due,
                                 struct error *err);
/* The same since the index's own position, which it moves on. `blind` is as in feed.h. Any other
 * sweep that is due is noted in `unlisted`. */
enum status following_follow(struct index *index, enum feed_freshness freshness, bool *blind,
                             struct error *err);
/* Asks the store whether somebody has written without noting that in the feed, since
 * `progress`, which is from following_read. True also if the store does not answer. */
bool following_needs_sweep(struct index *index, const json_t *progress);

/* Marks all journals of the `parts` that the store lists or that are known. `prefix` narrows the
 * states, and may be NULL. */
enum status following_sweep(const struct effort *effort, unsigned parts, const char *prefix,
                            struct error *err);

/* heads.c: the newest entry of each journal that the timeline shows. */

#define INDEXED_HEAD_FIELDS(X)                                                                     \
    X(text, journal)                                                                               \
    X(text, state) /* Empty for a system journal. */                                               \
    X(number, of_versions)                                                                         \
    X(number, id) /* Random, and new when the store has replaced the entries. */                   \
    X(number, number)                                                                              \
    X(text_or_null, hash)                                                                          \
    X(number, damaged)                                                                             \
    X(number, rewound)                                                                             \
    X(number, copied)     /* The entries up to this one are in `records`. */                       \
    X(number, catalogued) /* The version that is in `catalog`, or 0. */                            \
    X(number, marks)      /* Counts the signs of a change. The first `handled` are taken in. */    \
    X(number, handled)                                                                             \
    X(number, probe_mark) /* The last mark that did not say which entry is new. */                 \
    X(number, reached)    /* By the feed, the journal has this entry, and perhaps `begun`. */      \
    X(number, begun)                                                                               \
    X(text_or_null, seal) /* Only what it says of a purge. */                                      \
    X(text_or_null, record)
CODEC_DECLARE(indexed_head, INDEXED_HEAD_FIELDS)

int index_part_of(const char *state);

/* Whether it is a journal of that kind. `state` is empty for a system journal. */
bool heads_has_journal(const char *journal, struct name *state);

/* The next two are for within a transaction. A NULL `change` is any change. */
void heads_mark(struct db *db, const char *journal, const struct feed_change *change);
/* The row, for json_decref; or NULL. */
json_t *heads_find(struct db *db, const char *journal);
/* The head as an entry, with what the index keeps of its record and its seal. */
void heads_make_entry(struct indexed_head head, struct entry *entry);

/* Replaces `*row`. */
enum status heads_read(struct index *index, const char *journal, json_t **row, struct error *err);

/* Takes in the marks of `known`, and looks again at a head that is damaged or rewound. Unless
 * `version` is NULL, it may get the new head with its content, where that saves a request. */
enum status heads_refresh(const struct effort *effort, struct indexed_head known,
                          struct scanned_version *version, struct error *err);

/* Says whether the store lacks the newest entry of the whole timeline, which is the first that it
 * loses when it goes back in time. */
enum status heads_confirm_newest(const struct effort *effort, bool *is_lost, struct error *err);

/* records.c */

/* The record of the row `r` of `records`, as text. records.c has the size of a block too. */
#define RECORD_TEXT                                                                                \
    "ifnull(r.record, (SELECT text_in(block, r.number % 32) FROM record_blocks b"                  \
    " WHERE b.journal = r.journal AND place = r.number / 32))"

/* Within a transaction. The entries are consecutive. */
void records_put(struct db *db, struct indexed_head head, const struct entry *entries,
                 size_t count);
/* Copies the records up to the head; and for a query, those again that were damaged. */
enum status records_catch_up(const struct effort *effort, struct indexed_head head,
                             struct error *err);

/* catch_up.c */

enum needs {
    NEEDS_HEADS = 0,
    NEEDS_CATALOG = 1,
    NEEDS_RECORDS = 2,
};

struct coverage {
    unsigned needs;
    /* Chooses the journals; NULL takes all. It runs within a transaction. */
    bool (*covers)(const void *self, const char *journal, const char *state);
    const void *self;
    const char *prefix; /* Of all the states that it takes. May be NULL. */
    /* Gets the states that failed or that the effort did not reach, as keys. If it is NULL, a
     * failure is the call's. */
    json_t *left;
    bool confirms_heads; /* The caller asks the store whether it still has those that it uses. */
    bool sweeps;         /* Also if the feed says that it need not. */
    /* If set, gives ST_REFUSED in place of sweeping, or of looking at more journals than this. */
    size_t journals_max;
};

/* Takes in all that was committed before the call, on any node. */
enum status index_catch_up(const struct effort *effort, const struct coverage *coverage,
                           struct error *err);

/* worker.c */

struct ticker *worker_start(struct index *index);
