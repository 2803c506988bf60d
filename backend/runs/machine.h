/* The state machine of a run, as pure functions. */
#pragma once

#include "backend/runs/runs.h"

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

bool run_allows(const struct run *run, enum run_event event);

static inline bool run_is_open(const struct run *run)
{
    return run_allows(run, ON_FAILURE);
}

static inline bool run_awaits_decision(const struct run *run)
{
    return run_allows(run, ON_CONFIRM);
}

/* Whether an agent has its job. */
static inline bool run_is_working(const struct run *run)
{
    return run_allows(run, ON_SUCCESS);
}

/* The phase that the run is in or ended in, or that comes next. */
enum run_phase run_phase(const struct run *run);
const struct run_job *run_job(const struct run *run, enum run_phase phase);
/* The job of run_phase. */
struct run_job *run_current_job(struct run *run);

/* Whether its present or next job works under the workspace's lock. */
bool run_needs_lock(const struct run *run);
bool run_has_lock(const struct run *run);

/* What the clients are told of a phase. */
const char *run_phase_status(const struct run *run, enum run_phase phase);
/* Once a phase is over, its log has ended too. */
bool run_phase_is_over(const struct run *run, enum run_phase phase);

/* The event that an agent reports with this `outcome`; EVENT_COUNT if there is none. */
enum run_event run_event_of_outcome(const char *outcome);

/* `event` must be allowed. */
void run_advance(struct run *run, enum run_event event, int64_t now_ms);

/* Call this at each of a run's steps up to its approval, with the workspace's `separate_approver`.
 * Once that was on, the run needs a separate approver for good. */
void run_apply_approver_rule(struct run *run, bool separate_approver);

/* Whether an agent may take its job now, as far as the run alone can tell. */
bool run_is_ready(const struct run *run, int64_t now_ms);

/* When it will have waited too long; 0 if it does not wait. */
int64_t run_expiry_ms(const struct run *run, const struct run_limits *limits);

/* What a node has found out about an open run. */
struct run_facts {
    int64_t now_ms;
    int64_t version;   /* The state's newest. */
    int64_t silent_ms; /* How long this node has watched its agent say nothing. */
    bool agent_revoked;
    bool rewound; /* Since it started, a loss in its workspace was accepted. */
    bool workspace_gone;
    bool workspace_local;  /* Never set once its apply has begun. */
    const char *lock_loss; /* Why its lock is gone for good, or NULL. */
};

enum run_verdict {
    RUN_GOES_ON,
    RUN_OVERDUE, /* Its agent is to stop. */
    RUN_FAILS,
};

/* Adds the reason to `why`, unless the run goes on. */
enum run_verdict run_judge(const struct run *run, const struct run_facts *facts,
                           const struct run_limits *limits, struct buf *why);
