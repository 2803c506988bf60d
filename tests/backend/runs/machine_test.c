/* The state machine of a run and its record, without a store. */
#include "backend/runs/machine.h"

#include "base/text.h"
#include "tests/support/unit.h"

enum {
    SINCE_MS = 1000000,
    MINUTE_MS = 60000,
};

static const struct run_limits limits = {.job_ms = 60 * MINUTE_MS,
                                         .waiting_ms = 30 * MINUTE_MS,
                                         .saved_ms = 90 * MINUTE_MS,
                                         .silence_ms = MINUTE_MS};

/* An apply with changes, which has the jobs that its status implies. */
static struct run run_in(enum run_status status)
{
    struct run run = run_decode(NULL);

    run.kind = status == STATUS_SAVED ? RUN_SAVED : RUN_APPLY;
    run.status = status;
    run.has_changes = true;
    run.own.since_ms = SINCE_MS;
    run.own.plan.actor = status >= STATUS_PLANNING ? "agent" : NULL;
    run.own.plan.outcome = status >= STATUS_PLANNED ? "finished" : NULL;
    run.own.apply.actor = status == STATUS_APPLYING ? "agent" : NULL;
    return run;
}

static void each_status_takes_only_its_own_events(void **state)
{
    /* In the order of the events: confirm, discard, cancel, claim, success, stopped, failure. */
    /* clang-format off */
    static const char *const next[STATUS_COUNT][EVENT_COUNT] = {
        [STATUS_PENDING]      = {NULL,        "discarded", "canceled", "planning", NULL,      NULL,       "errored"},
        [STATUS_PLANNING]     = {NULL,        NULL,        "planning", NULL,       "planned", "canceled", "errored"},
        [STATUS_PLANNED]      = {"confirmed", "discarded", NULL,       NULL,       NULL,      NULL,       "discarded"},
        [STATUS_SAVED]        = {"confirmed", "discarded", NULL,       NULL,       NULL,      NULL,       "discarded"},
        [STATUS_CONFIRMED]    = {NULL,        NULL,        "canceled", "applying", NULL,      NULL,       "errored"},
        [STATUS_APPLY_QUEUED] = {NULL,        NULL,        "canceled", "applying", NULL,      NULL,       "errored"},
        [STATUS_APPLYING]     = {NULL,        NULL,        "applying", NULL,       "applied", "canceled", "errored"},
    };
    /* clang-format on */

    (void)state;
    for (enum run_status status = 0; status < STATUS_COUNT; status++) {
        for (enum run_event event = 0; event < EVENT_COUNT; event++) {
            struct run run = run_in(status);

            assert_int_equal(run_allows(&run, event), next[status][event] != NULL);
            if (next[status][event] != NULL) {
                run_advance(&run, event, SINCE_MS + 1);
                assert_string_equal(run_status_names[run.status], next[status][event]);
                assert_int_equal(run.own.since_ms, SINCE_MS + (run.status != status));
                assert_int_equal(run.ended_at, run.status >= STATUS_APPLIED ? SINCE_MS + 1 : 0);
            }
        }
    }
}

static void what_follows_a_plan_depends_on_the_run(void **state)
{
    static const struct {
        enum run_kind kind;
        bool has_changes, auto_apply, separate_approver;
        enum run_status status;
        bool needs_lock;
    } rows[] = {
        {RUN_APPLY, true, false, false, STATUS_PLANNED, true},
        {RUN_APPLY, true, true, false, STATUS_APPLY_QUEUED, true},
        {RUN_APPLY, true, true, true, STATUS_PLANNED, true},
        {RUN_APPLY, false, true, false, STATUS_FINISHED, false},
        {RUN_PLAN, true, false, false, STATUS_FINISHED, false},
        {RUN_SAVED, true, false, false, STATUS_SAVED, false},
        {RUN_SAVED, false, false, false, STATUS_FINISHED, false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct run run = run_in(STATUS_PLANNING);

        run.kind = rows[i].kind;
        run.has_changes = rows[i].has_changes;
        run.auto_apply = rows[i].auto_apply;
        assert_int_equal(run_needs_lock(&run), run.kind == RUN_APPLY);
        run_apply_approver_rule(&run, rows[i].separate_approver);
        run_advance(&run, ON_SUCCESS, SINCE_MS);
        assert_int_equal(run.status, rows[i].status);
        assert_int_equal(run_needs_lock(&run), rows[i].needs_lock);
        assert_string_equal(run_phase_status(&run, PHASE_APPLY),
                            run.status == STATUS_FINISHED ? "unreachable" : "pending");
    }
}

static void a_job_that_was_told_to_stop_succeeds_only_if_it_applied(void **state)
{
    static const struct {
        enum run_status from;
        bool overdue;
        const char *reported;
        enum run_status to;
        const char *outcome;
    } rows[] = {
        {STATUS_PLANNING, false, "finished", STATUS_CANCELED, "canceled"},
        {STATUS_PLANNING, true, "finished", STATUS_ERRORED, "errored"},
        {STATUS_PLANNING, false, "errored", STATUS_ERRORED, "errored"},
        {STATUS_APPLYING, false, "finished", STATUS_APPLIED, "finished"},
        {STATUS_APPLYING, true, "finished", STATUS_APPLIED, "finished"},
        {STATUS_APPLYING, false, "canceled", STATUS_CANCELED, "canceled"},
        {STATUS_APPLYING, true, "canceled", STATUS_ERRORED, "errored"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct run run = run_in(rows[i].from);
        enum run_phase phase = run_phase(&run);

        run.own.overdue = rows[i].overdue;
        run_advance(&run, ON_CANCEL, SINCE_MS);
        assert_string_equal(run_phase_status(&run, phase), "running");
        run_advance(&run, run_event_of_outcome(rows[i].reported), SINCE_MS);
        assert_int_equal(run.status, rows[i].to);
        assert_string_equal(run_phase_status(&run, phase), rows[i].outcome);
    }
    assert_int_equal(run_event_of_outcome("done"), EVENT_COUNT);
}

static void an_open_run_is_judged_by_the_facts(void **state)
{
    static const struct {
        enum run_status status;
        int minutes;
        struct run_facts facts;
        enum run_verdict verdict;
        const char *why;
    } rows[] = {
        {STATUS_PENDING, 29, {.version = 7}, RUN_GOES_ON, ""},
        {STATUS_PENDING, 30, {0}, RUN_FAILS, "for its turn"},
        {STATUS_PENDING, 0, {.workspace_gone = true}, RUN_FAILS, "was deleted"},
        {STATUS_PLANNING, 0, {.workspace_local = true}, RUN_FAILS, "local mode"},
        {STATUS_PLANNING, 59, {.silent_ms = MINUTE_MS - 1}, RUN_GOES_ON, ""},
        {STATUS_PLANNING, 0, {.silent_ms = MINUTE_MS}, RUN_FAILS, "agent_timeout"},
        {STATUS_PLANNING, 0, {.agent_revoked = true}, RUN_FAILS, "revoked"},
        {STATUS_PLANNING, 60, {0}, RUN_OVERDUE, "run_timeout"},
        {STATUS_PLANNING, 70, {0}, RUN_FAILS, "run_timeout"},
        {STATUS_PLANNED, 30, {0}, RUN_FAILS, "for a decision"},
        {STATUS_PLANNED, 0, {.lock_loss = "bob broke it"}, RUN_FAILS, "Nothing was applied"},
        {STATUS_SAVED, 89, {0}, RUN_GOES_ON, ""},
        {STATUS_SAVED, 90, {0}, RUN_FAILS, "for a decision"},
        {STATUS_SAVED, 0, {.version = 1}, RUN_FAILS, "stale"},
        {STATUS_CONFIRMED, 0, {.version = 1}, RUN_FAILS, "stale"},
        {STATUS_APPLYING, 0, {.version = 1}, RUN_GOES_ON, ""},
        {STATUS_APPLYING, 0, {.lock_loss = "bob broke it"}, RUN_FAILS, "may have changed more"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct run run = run_in(rows[i].status);
        struct run_facts facts = rows[i].facts;
        SCOPED(buf) why = {0};

        facts.now_ms = SINCE_MS + (int64_t)rows[i].minutes * MINUTE_MS;
        assert_int_equal(run_judge(&run, &facts, &limits, &why), rows[i].verdict);
        assert_contains(buf_text(&why), rows[i].why);
    }
}

static void a_run_keeps_what_a_later_release_has_added(void **state)
{
    json_auto_t *stored =
        json_pack("{ss ss si s{si s{ss si}}}", "kind", "drift", "status", "planning", "later", 1,
                  "own", "later", 2, "plan", "actor", "agent", "later", 3);
    struct run run = run_decode(stored);
    const char *kind = NULL;
    const char *status = NULL;
    int later[3] = {0};

    (void)state;
    run_advance(&run, ON_FAILURE, SINCE_MS);

    json_auto_t *written = run_encode(&run);
    assert_int_equal(json_unpack(written, "{ss ss si s{si s{si}}}", "kind", &kind, "status",
                                 &status, "later", &later[0], "own", "later", &later[1], "plan",
                                 "later", &later[2]),
                     0);
    assert_string_equal(kind, "drift");
    assert_string_equal(status, "errored");
    assert_memory_equal(later, ((int[]){1, 2, 3}), sizeof(later));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_status_takes_only_its_own_events),
        cmocka_unit_test(what_follows_a_plan_depends_on_the_run),
        cmocka_unit_test(a_job_that_was_told_to_stop_succeeds_only_if_it_applied),
        cmocka_unit_test(an_open_run_is_judged_by_the_facts),
        cmocka_unit_test(a_run_keeps_what_a_later_release_has_added),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
