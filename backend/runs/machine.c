#include "backend/runs/machine.h"

#include <assert.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

enum {
    /* A client shows no error if an apply fails before it has read the plan's log to its end. */
    AUTO_APPLY_HOLD_MS = 4000,
    /* Past its time limit, a job has this long to stop and to write its state. */
    STOPPING_MS = 10 * 60 * 1000,
};

/* A client at the prompt takes every status but `discarded` for an approval, so a waiting run ends
 * in no other. Elsewhere it takes `discarded` for a success. A job that is canceled keeps its
 * status, and the lock, until its agent has stopped. */
/* clang-format off */
static const struct {
    const char *name;
    enum run_status next[EVENT_COUNT];
} statuses[] = {
    [STATUS_NONE]         = {"", {0}},
    [STATUS_PENDING]      = {"pending",           {[ON_CLAIM] = STATUS_PLANNING,    [ON_CANCEL] = STATUS_CANCELED,   [ON_FAILURE] = STATUS_ERRORED, [ON_DISCARD] = STATUS_DISCARDED}},
    [STATUS_PLANNING]     = {"planning",          {[ON_SUCCESS] = STATUS_PLANNED,   [ON_CANCEL] = STATUS_PLANNING,   [ON_FAILURE] = STATUS_ERRORED, [ON_STOPPED] = STATUS_CANCELED}},
    [STATUS_PLANNED]      = {"planned",           {[ON_CONFIRM] = STATUS_CONFIRMED, [ON_DISCARD] = STATUS_DISCARDED, [ON_FAILURE] = STATUS_DISCARDED}},
    [STATUS_SAVED]        = {"planned_and_saved", {[ON_CONFIRM] = STATUS_CONFIRMED, [ON_DISCARD] = STATUS_DISCARDED, [ON_FAILURE] = STATUS_DISCARDED}},
    [STATUS_CONFIRMED]    = {"confirmed",         {[ON_CLAIM] = STATUS_APPLYING,    [ON_CANCEL] = STATUS_CANCELED,   [ON_FAILURE] = STATUS_ERRORED}},
    [STATUS_APPLY_QUEUED] = {"apply_queued",      {[ON_CLAIM] = STATUS_APPLYING,    [ON_CANCEL] = STATUS_CANCELED,   [ON_FAILURE] = STATUS_ERRORED}},
    [STATUS_APPLYING]     = {"applying",          {[ON_SUCCESS] = STATUS_APPLIED,   [ON_CANCEL] = STATUS_APPLYING,   [ON_FAILURE] = STATUS_ERRORED, [ON_STOPPED] = STATUS_CANCELED}},
    [STATUS_APPLIED]      = {"applied", {0}},
    [STATUS_FINISHED]     = {"planned_and_finished", {0}},
    [STATUS_DISCARDED]    = {"discarded", {0}},
    [STATUS_CANCELED]     = {"canceled", {0}},
    [STATUS_ERRORED]      = {"errored", {0}},
};
/* clang-format on */

const char *run_kind_name(enum run_kind kind)
{
    static const char *const names[] = {
        [RUN_APPLY] = "apply", [RUN_PLAN] = "plan", [RUN_SAVED] = "saved"};

    return names[kind];
}

const char *run_phase_name(enum run_phase phase)
{
    return phase == PHASE_PLAN ? "plan" : "apply";
}

enum run_status run_status(const json_t *run)
{
    const char *name = doc_text(run, "status", "");

    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        if (text_equals(name, statuses[i].name)) {
            return (enum run_status)i;
        }
    }
    return STATUS_NONE;
}

int64_t run_number(const json_t *run)
{
    return doc_number(run, "number", 0);
}

bool run_is(const json_t *run, enum run_kind kind)
{
    return text_equals(doc_text(run, "kind", NULL), run_kind_name(kind));
}

bool run_allows(const json_t *run, enum run_event event)
{
    return statuses[run_status(run)].next[event] != STATUS_NONE;
}

bool run_is_open(const json_t *run)
{
    return run_allows(run, ON_FAILURE);
}

bool run_waits(const json_t *run)
{
    return run_allows(run, ON_CONFIRM);
}

bool run_is_queued(const json_t *run)
{
    return run_allows(run, ON_CLAIM);
}

bool run_is_working(const json_t *run)
{
    return run_allows(run, ON_SUCCESS);
}

json_t *run_own(const json_t *run)
{
    return json_object_get(run, "own");
}

json_t *run_job(const json_t *run, enum run_phase phase)
{
    return json_object_get(run_own(run), run_phase_name(phase));
}

enum run_phase run_phase(const json_t *run)
{
    return text_equals(doc_text(run_job(run, PHASE_PLAN), "outcome", NULL), "finished")
               ? PHASE_APPLY
               : PHASE_PLAN;
}

bool run_needs_lock(const json_t *run)
{
    return run_is_open(run) &&
           (run_is(run, RUN_APPLY) || (run_phase(run) == PHASE_APPLY && !run_waits(run)));
}

bool run_has_lock(const json_t *run)
{
    return run_is_open(run) && json_object_get(run_own(run), "locked_after_event") != NULL;
}

const char *run_phase_status(const json_t *run, enum run_phase phase)
{
    const json_t *job = run_job(run, phase);

    if (job != NULL) {
        return doc_text(job, "outcome", "running");
    }
    /* The clients would poll its log for ever. */
    return run_is_open(run) ? "pending" : "unreachable";
}

bool run_phase_is_over(const json_t *run, enum run_phase phase)
{
    return !run_is_open(run) || doc_text(run_job(run, phase), "outcome", NULL) != NULL;
}

static void set_status(json_t *run, enum run_status status, int64_t now_ms)
{
    doc_set_text(run, "status", statuses[status].name);
    doc_set_number(run_own(run), "since_ms", now_ms);
    if (!run_is_open(run)) {
        doc_set_time(run, "ended_at", now_ms);
    }
}

void run_begin(json_t *run, int64_t now_ms)
{
    doc_set_time(run, "time", now_ms);
    set_status(run, STATUS_PENDING, now_ms);
}

static enum run_status status_after_plan(const json_t *run)
{
    if (run_is(run, RUN_PLAN) || !doc_flag(run, "has_changes")) {
        return STATUS_FINISHED;
    }
    if (run_is(run, RUN_SAVED)) {
        return STATUS_SAVED;
    }
    return doc_flag(run, "auto_apply") ? STATUS_APPLY_QUEUED : STATUS_PLANNED;
}

/* What a job was told to do counts for more than what it reports, unless it has applied. */
static enum run_event heed_stop(const json_t *run, enum run_event event)
{
    if (!doc_flag(run_own(run), "stopping") || event == ON_FAILURE ||
        (event == ON_SUCCESS && run_phase(run) == PHASE_APPLY)) {
        return event;
    }
    return doc_flag(run_own(run), "overdue") ? ON_FAILURE : ON_STOPPED;
}

static void end_job(json_t *run, enum run_event event)
{
    static const char *const outcomes[] = {
        [ON_SUCCESS] = "finished", [ON_STOPPED] = "canceled", [ON_FAILURE] = "errored"};

    doc_set_text(run_job(run, run_phase(run)), "outcome", outcomes[event]);
}

void run_advance(json_t *run, enum run_event event, int64_t now_ms)
{
    assert(run_allows(run, event));
    if (run_is_working(run) && event == ON_CANCEL) {
        doc_set_flag(run_own(run), "stopping", true);
        return;
    }
    if (run_is_working(run)) {
        event = heed_stop(run, event);
        end_job(run, event);
    }
    enum run_status next = statuses[run_status(run)].next[event];
    set_status(run, next == STATUS_PLANNED ? status_after_plan(run) : next, now_ms);
}

void run_require_approver(json_t *run)
{
    doc_set_flag(run, "separate_approver", true);
    doc_set_flag(run, "auto_apply", false);
}

static int64_t since_ms(const json_t *run)
{
    return doc_number(run_own(run), "since_ms", 0);
}

bool run_is_ready(const json_t *run, int64_t now_ms)
{
    return run_is_queued(run) &&
           (run_status(run) != STATUS_APPLY_QUEUED || now_ms - since_ms(run) >= AUTO_APPLY_HOLD_MS);
}

int64_t run_expiry_ms(const json_t *run, const struct run_limits *limits)
{
    if (!run_is_open(run) || run_is_working(run)) {
        return 0;
    }
    int64_t allowed_ms = run_status(run) == STATUS_SAVED ? limits->saved_ms : limits->waiting_ms;
    int64_t expiry_ms = 0;

    return __builtin_add_overflow(since_ms(run), allowed_ms, &expiry_ms) ? 0 : expiry_ms;
}

static enum run_verdict judge_job(const json_t *run, const struct run_facts *facts,
                                  const struct run_limits *limits, struct buf *why)
{
    int64_t worked_ms = facts->now_ms - since_ms(run);

    if (facts->lock_loss != NULL) {
        buf_add_text(why, facts->lock_loss);
    } else if (facts->agent_revoked) {
        buf_add_text(why, "the token of its agent was revoked");
    } else if (facts->silent_ms >= limits->silence_ms) {
        buf_printf(why, "its agent said nothing for %s (agent_timeout)",
                   units_duration(limits->silence_ms).text);
    } else if (worked_ms >= limits->job_ms) {
        buf_printf(why, "its %s took longer than %s (run_timeout)", run_phase_name(run_phase(run)),
                   units_duration(limits->job_ms).text);
        if (worked_ms - STOPPING_MS < limits->job_ms) {
            return doc_flag(run_own(run), "stopping") ? RUN_GOES_ON : RUN_OVERDUE;
        }
    } else {
        return RUN_GOES_ON;
    }
    if (run_phase(run) == PHASE_APPLY) {
        buf_add_text(why, ". It may have changed more than the state shows: look for a refused "
                          "write with `tfledger refusals`, then plan again");
    }
    return RUN_FAILS;
}

enum run_verdict run_judge(const json_t *run, const struct run_facts *facts,
                           const struct run_limits *limits, struct buf *why)
{
    int64_t base = doc_number(run_own(run), "base", 0);
    int64_t expiry_ms = run_expiry_ms(run, limits);

    if (facts->workspace_gone) {
        buf_add_text(why, "its workspace was deleted");
    } else if (facts->workspace_local) {
        buf_add_text(why, "its workspace was switched to local mode. Nothing was applied: run the "
                          "command again, which now works on your machine");
    } else if (run_is_working(run)) {
        return judge_job(run, facts, limits, why);
    } else if (run_phase(run) == PHASE_APPLY && facts->version != base) {
        buf_printf(why,
                   "its plan is stale: it was made from version %" PRId64 " of the state, which "
                   "is now at version %" PRId64 ". Plan again",
                   base, facts->version);
    } else if (facts->lock_loss != NULL) {
        buf_printf(why, "%s. Nothing was applied: plan again", facts->lock_loss);
    } else if (expiry_ms != 0 && facts->now_ms >= expiry_ms) {
        buf_printf(why, "it expired after waiting %s for %s",
                   units_duration(expiry_ms - since_ms(run)).text,
                   run_waits(run) ? "a decision. Plan again"
                                  : "its turn. Check that the workspace is not locked, and that "
                                    "an agent with its binary is running");
    } else {
        return RUN_GOES_ON;
    }
    return RUN_FAILS;
}
