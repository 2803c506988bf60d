/* Remote runs: the rules of their life, and what they keep in the store. Safe from any thread, and
 * from any number of nodes. Callers check access. Each call can also fail with the store's or the
 * locks' status, but never with ST_ABSENT, and is harmless to repeat unless it says otherwise. */
#pragma once

#include "backend/auth/caller.h"
#include "backend/journal/body.h"
#include "backend/ledger/ledger.h"
#include "backend/ledger/name.h"
#include "base/body_sink.h"
#include "base/revision.h"

struct runs;

/* Who starts or decides. */
struct run_asker {
    const struct caller *caller;
    const struct actor *actor;
};

/* For an upload's or a log's URL, beside the id. It has the form that the log masks. */
struct run_secret {
    char text[96];
};

/* A configuration: the gzip tar that a client uploads. */
struct configuration {
    int64_t number;   /* For its id. */
    bool speculative; /* Its runs only plan. */
    bool provisional; /* It is for a saved plan. */
    bool uploaded;
    char actor[ACTOR_SIZE];
    int64_t time_ms;
    int64_t workspace; /* The `created_at` of the one that it was made for. */
};

/* Reads `speculative` and `provisional`, and sets `number`. `secret` allows one upload, soon.
 * ST_REFUSED: CAUSE_NO_WORKSPACE. */
enum status runs_add_configuration(struct runs *runs, const struct name *name,
                                   const struct actor *actor, struct configuration *configuration,
                                   struct run_secret *secret, struct error *err);

/* ST_REFUSED: CAUSE_NO_RUN. */
enum status runs_get_configuration(struct runs *runs, const struct name *name, int64_t number,
                                   struct configuration *configuration, struct error *err);

/* What a new run could take, as the protocol's {"last", "applied"}. ST_REFUSED: CAUSE_NO_WORKSPACE.
 */
enum status runs_offer_configurations(struct runs *runs, const struct name *name, json_t **offer,
                                      struct error *err);

/* Checks the secret before any byte is read. Once the sink has finished, the
 * upload is stored, and the handler has only to answer.
 * ST_REFUSED: CAUSE_FORBIDDEN; from the sink, also CAUSE_TOO_LARGE and CAUSE_RUN_CONFLICT. */
enum status runs_open_upload(struct runs *runs, const struct name *name, int64_t number,
                             const char *secret, struct body_sink *sink, struct error *err);

enum run_kind {
    RUN_APPLY,
    RUN_PLAN,  /* Takes no lock, and is never applied. So is the run that a speculative upload is
                  for. */
    RUN_SAVED, /* Takes no lock until it is confirmed. */
};

struct run_request {
    const struct name *name;
    struct run_asker asker;
    const char *trigger;   /* "cli", "page" or "api". */
    int64_t configuration; /* 0: the last uploaded. */
    bool reuses;           /* It names one that was not uploaded for this very request. */
    enum run_kind kind;
    bool destroy;
    bool skip_refresh;
    bool refresh_only;
    bool auto_apply;
    const json_t *targets; /* This and the next are lists of addresses, or NULL. */
    const json_t *replace;
    const json_t *variables; /* A list of {"key", "value"} with the value in HCL, or NULL. */
    const char *message;     /* May be NULL. */
    const char *request_id;  /* Names a request that may be repeated. May be NULL. */
};

/* A run is given as the protocol's Run object, for the caller to free. Its `may` says what the
 * status allows, whoever asks. `plan_status` and `apply_status` are the clients'. `has_plan` says
 * whether runs_read_plan has anything. */

/* A repeat, by its `request_id` or else its own upload, gives the run that it started before.
 * ST_INVALID: a list or the message is not valid. ST_REFUSED: CAUSE_NO_RUN, if there is no such
 * configuration; CAUSE_NO_WORKSPACE; CAUSE_RUN_CONFLICT; CAUSE_FORBIDDEN, for `auto_apply` where
 * another person must approve. */
enum status runs_start(struct runs *runs, const struct run_request *request, json_t **run,
                       struct error *err);

/* ST_REFUSED: CAUSE_NO_RUN. */
enum status runs_get(struct runs *runs, const struct name *name, int64_t number, json_t **run,
                     struct error *err);

/* A page of the runs numbered below `below`, newest first; 0 starts at the newest. `next` becomes
 * the `below` of the next page, or 0. */
enum status runs_list(struct runs *runs, const struct name *name, int64_t below, json_t **list,
                      int64_t *next, struct error *err);

/* All the open ones, newest first. */
enum status runs_list_open(struct runs *runs, const struct name *name, json_t **list,
                           struct error *err);

/* The workspaces that have open runs, or had one lately. */
enum status runs_list_workspaces(struct runs *runs, struct strings *names, struct error *err);

/* The number of the run that has the lock or is next for it; 0 if there is none. */
enum status runs_current(struct runs *runs, const struct name *name, int64_t *number,
                         struct error *err);

/* What runs_decide and runs_purge compare the actor's `revision` with. */
struct revision run_revision(const json_t *run);

enum run_decision {
    RUN_CONFIRM,
    RUN_DISCARD,
    RUN_CANCEL,
};

/* `reason` may be NULL.
 * ST_REFUSED: CAUSE_NO_RUN; CAUSE_RUN_CONFLICT, if its status forbids it or its plan is stale;
 * CAUSE_FORBIDDEN, if another person must approve. */
enum status runs_decide(struct runs *runs, const struct name *name, int64_t number,
                        enum run_decision decision, struct run_asker asker, const char *reason,
                        json_t **run, struct error *err);

/* Removes the configuration, variables, plan and logs of a run that has ended. Its records stay.
 * ST_REFUSED: CAUSE_NO_RUN; CAUSE_PROTECTED, while an open run has that configuration. */
enum status runs_purge(struct runs *runs, const struct name *name, int64_t number,
                       const struct actor *actor, const char *reason, json_t **run,
                       struct error *err);

/* Removes the uploads that no run has used, and gives the numbers of their configurations. */
enum status runs_purge_unused(struct runs *runs, const struct name *name, const struct actor *actor,
                              const char *reason, json_t **configurations, struct error *err);

/* Ends the open runs that the workspace's settings now rule out. If it fails, a sweep does. */
void runs_review(struct runs *runs, const struct name *name);

/* False if the run wants a separate approver, and `caller` started it or uploaded its
 * configuration. */
bool run_takes_approval_from(const json_t *run, const struct caller *caller);

enum run_phase {
    PHASE_PLAN,
    PHASE_APPLY,
};

struct log_query {
    const struct name *name;
    int64_t number;
    enum run_phase phase;
    bool framed; /* As the clients read it: 0x02, an apply's filler lines, the text, 0x03. */
    int64_t offset;
    size_t limit;
};

/* Adds the bytes from `offset`. `done` says that they reach the end, and that no more will come.
 * ST_REFUSED: CAUSE_NO_RUN or CAUSE_PURGED. */
enum status runs_read_log(struct runs *runs, const struct log_query *query, struct buf *text,
                          bool *done, struct error *err);

/* It is good for that log until an hour after the run has ended. */
enum status runs_log_secret(struct runs *runs, const struct name *name, int64_t number,
                            enum run_phase phase, struct run_secret *secret, struct error *err);

/* ST_REFUSED: CAUSE_FORBIDDEN, also if there is no such run. */
enum status runs_check_log_secret(struct runs *runs, const struct name *name, int64_t number,
                                  enum run_phase phase, const char *secret, struct error *err);

enum plan_form {
    PLAN_JSON,
    PLAN_REDACTED,
};

/* ST_REFUSED: CAUSE_NO_RUN, also if the run has no plan; CAUSE_PURGED. */
enum status runs_read_plan(struct runs *runs, const struct name *name, int64_t number,
                           enum plan_form form, struct body **body, struct error *err);

/* For those who follow the journal `states/FLAT/runs`: each record has `kind`, `actor`, perhaps
 * `address` and `reason`, `run` (the number) and `status` (after it). The kinds are run_start,
 * run_confirm, run_discard and run_cancel for what people do; run_planned, when it starts to wait
 * for them; run_end, when it ends otherwise; and run_step for the rest. A run_purge of unused
 * uploads has no `run` or `status`. */
