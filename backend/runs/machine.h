/* The life of a run, as pure functions. A run is the JSON object that docs/format.md describes:
 * what callers are shown, and under `own` what only the engine needs. */
#pragma once

#include "backend/runs/limits.h"
#include "backend/runs/runs.h"

enum run_status {
    STATUS_NONE,
    STATUS_PENDING,
    STATUS_PLANNING,
    STATUS_PLANNED,
    STATUS_SAVED,
    STATUS_CONFIRMED,
    STATUS_APPLY_QUEUED,
    STATUS_APPLYING,
    STATUS_APPLIED, /* This and those below are final. */
    STATUS_FINISHED,
    STATUS_DISCARDED,
    STATUS_CANCELED,
    STATUS_ERRORED,
};

enum run_event {
    ON_CONFIRM = RUN_CONFIRM,
    ON_DISCARD = RUN_DISCARD,
    ON_CANCEL = RUN_CANCEL,
    ON_CLAIM,
    ON_SUCCESS, /* This and the next: what an agent reports. */
    ON_STOPPED,
    ON_FAILURE, /* From an agent, or from run_judge. */
    EVENT_COUNT
};

const char *run_kind_name(enum run_kind kind);
const char *run_phase_name(enum run_phase phase);

enum run_status run_status(const json_t *run);
int64_t run_number(const json_t *run);
bool run_is(const json_t *run, enum run_kind kind);
bool run_is_open(const json_t *run);
/* For a person's decision. */
bool run_waits(const json_t *run);
/* For an agent. */
bool run_is_queued(const json_t *run);
/* An agent has its job. */
bool run_is_working(const json_t *run);
/* The one that it is in or ended in, or that comes next. */
enum run_phase run_phase(const json_t *run);
/* Whether its present or next job works under the workspace's lock. */
bool run_needs_lock(const json_t *run);
bool run_has_lock(const json_t *run);

/* Both are borrowed. A job is NULL until it is claimed. */
json_t *run_own(const json_t *run);
json_t *run_job(const json_t *run, enum run_phase phase);

/* What the clients are told of a phase. Once it is neither pending nor running, its log has ended.
 */
const char *run_phase_status(const json_t *run, enum run_phase phase);
bool run_phase_is_over(const json_t *run, enum run_phase phase);

bool run_allows(const json_t *run, enum run_event event);
/* Makes it pending. */
void run_begin(json_t *run, int64_t now_ms);
/* `event` must be allowed. */
void run_advance(json_t *run, enum run_event event, int64_t now_ms);

/* The rule holds if the workspace has it at any of a run's steps up to its approval. */
void run_require_approver(json_t *run);

/* Whether an agent may take its job now, as far as the run alone can tell. */
bool run_is_ready(const json_t *run, int64_t now_ms);

/* When it will have waited too long; 0 if it does not wait. */
int64_t run_expiry_ms(const json_t *run, const struct run_limits *limits);

/* What a node has found out about an open run. */
struct run_facts {
    int64_t now_ms;
    int64_t version;   /* The state's newest. */
    int64_t silent_ms; /* How long this node has watched its agent say nothing. */
    bool agent_revoked;
    bool workspace_gone;
    bool workspace_local;  /* Never set once its apply has begun. */
    const char *lock_loss; /* Why its lock is gone for good, or NULL. */
};

enum run_verdict {
    RUN_GOES_ON,
    RUN_OVERDUE, /* Its agent is to stop. */
    RUN_FAILS,
};

/* Adds the reason to `why`, unless it goes on. */
enum run_verdict run_judge(const json_t *run, const struct run_facts *facts,
                           const struct run_limits *limits, struct buf *why);
