/* What the files of the reports share, and the report of one run. */
#pragma once

#include "backend/journal/sealed_object.h"
#include "backend/runs/git/report.h"
#include "backend/runs/run_journal.h"
#include "base/random.h"

struct reports {
    struct runs *runs;
    struct forges *forges;
    struct locks *locks;    /* NULL for a command. */
    char *marker;           /* Starts this store's comments. */
    struct cache *refusals; /* For reports_pass_untouched. */
    struct ticker *worker;
    atomic_bool is_stopping;

    /* Only reports_work uses these. */
    char *started_url;
    const char *server_url; /* NULL: there are no links. */
    struct agenda *agenda;
    json_t *silent; /* By repository, the steady time until which no call is tried. */
};

/* The name of a lock or of a sealed object: `prefix`, and a digest of `subject`. */
struct report_key {
    char text[96];
};

struct report_key report_key_of(const char *prefix, const char *subject);
struct report_key report_key_of_commit(const char *repository, const char *id);

/* Leaves `document` NULL if the object is missing or damaged. */
enum status report_read_object(const struct reports *reports, struct report_key key,
                               struct sealed_object *object, json_t **document, struct error *err);
enum status report_write_object(const struct reports *reports, struct report_key key,
                                const char *tag, const json_t *document, struct error *err);

/* An internal lock that lapses if its node dies. Zeroed, it is not held. */
struct report_lease {
    struct locks *locks;
    struct report_key name;
    char id[RANDOM_ID_SIZE];
};

/* These two fail with ST_LOCKED if another node has it, or may have had it meanwhile. */
enum status report_lease_take(struct report_lease *lease, struct locks *locks,
                              struct report_key name, struct error *err);
enum status report_lease_renew(const struct report_lease *lease, struct error *err);
void report_lease_release(struct report_lease *lease);

/* What the forge has been told of a run. */
#define RUN_REPORT_FIELDS(X)                                                                       \
    X(number, run)                                                                                 \
    X(text, commit)             /* A digest of its repository and its id. */                       \
    X(run_status, status)       /* The run's, when its commit status was last set. */              \
    X(flag, is_superseded)      /* A later run of the same commit has that status now. */          \
    X(run_status, comment)      /* The run's, when the comment was last held against it. */        \
    X(number_or_zero, check_ms) /* When to see whether the comment still has what was written. */  \
    X(number_or_zero, token_at) /* The workspace's `variables_at`, when its token was last used.   \
                                 */
CODEC_DECLARE(run_report, RUN_REPORT_FIELDS)

/* The name of a workspace's commit status, to free. */
char *report_context_of(const struct name *name);

/* Whether the run's result is that of its commit, and so is reported. */
bool run_is_reported(const struct run *run);

/* Whether the forge has yet to be told of the run as it is now. */
bool run_report_is_due(const struct run_report *report, const struct run *run, int64_t now_ms);

/* Tells it, and notes in `report` each part that has succeeded. `lease` is the workspace's.
 * ST_LOCKED: another node is at work there, so try again soon. */
enum status run_report_send(struct reports *reports, const struct run_journal *journal,
                            const struct report_lease *lease, const struct run *run,
                            struct run_report *report, struct error *err);
