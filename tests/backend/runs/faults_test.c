/* Fails each call to the store and the locks in turn, over a whole run. The node that met the fault
 * dies there, and the caller repeats its request on a new one. */
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

struct play {
    struct site *site;
    struct site_job job;
};

static bool start(struct play *play)
{
    return site_run_start(play->site, "ann", (struct run_request){.configuration = 1}) == 200;
}

static bool claim(struct play *play, const char *id)
{
    play->job = site_claim(play->site, runs_agent(), id);
    return play->job.id[0] != '\0';
}

static bool claim_plan(struct play *play)
{
    return claim(play, "claim-of-the-plan");
}

static bool claim_apply(struct play *play)
{
    return claim(play, "claim-of-the-apply");
}

static bool send_log(struct play *play)
{
    return site_job_call(play->site, &play->job, "POST", "log?offset=0", "text") == 200;
}

static bool send_bundle(struct play *play)
{
    return site_job_call(play->site, &play->job, "PUT", "files/bundle", "bundle") == 200;
}

static bool finish(struct play *play)
{
    return site_job_call(play->site, &play->job, "POST", "finish",
                         "{\"outcome\":\"finished\",\"has_changes\":true}") == 200;
}

static bool confirm(struct play *play)
{
    return site_run_decide(play->site, "bob", 1, RUN_CONFIRM) == 200;
}

static bool write_state(struct play *play)
{
    return site_job_write(play->site, &play->job, 2) == 200;
}

static bool (*const steps[])(struct play *play) = {
    start, claim_plan, send_log, send_bundle, finish, confirm, claim_apply, write_state, finish,
};

static void assert_ended_cleanly(struct site *site)
{
    assert_holder(site, "nobody");
    assert_int_equal(run_entries(site, "runs"), 6);
    assert_true(run_entry_is_dropped(site, "runs", 2));
    for (int64_t bundle = run_entries(site, "run-files"); bundle > 2; bundle--) {
        assert_true(run_entry_is_dropped(site, "run-files", bundle));
    }
    assert_run(site, 1, "status", "applied");
    assert_member(site, "versions", "[2]");
    assert_string_equal(run_log(site, 1, PHASE_PLAN, 100).text, "\2text\3");
}

/* Returns whether the fault fired. */
static bool play_with(unsigned nth, bool after_effect)
{
    void *state = NULL;
    bool fired = false;

    runs_agent_setup(&state);

    struct play play = {.site = state};
    struct site *site = state;
    site->ledger_options.wait_ms = 0;
    site_restart(site);
    site_configuration(site, "config");
    site->faults = (struct faults){.nth = nth, .after_effect = after_effect, .for_good = true};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        bool done = steps[i](&play);

        if (site->faults.fired) {
            assert_true(done || strstr(site_member(site, "error").text, "unavailable") != NULL);
            fired = true;
            site->faults = (struct faults){0};
            site_restart(site);
            site_runs_pass(site, 0);
            done = done || steps[i](&play);
        }
        if (!done) {
            fail_msg("step %zu after fault %u: %s", i, nth, site_member(site, "message").text);
        }
    }
    site->faults = (struct faults){0};
    assert_ended_cleanly(site);
    site_teardown(&state);
    return fired;
}

static void a_run_is_applied_once_whichever_call_fails(void **state)
{
    unsigned nth = 1;

    (void)state;
    while (play_with(nth, false) && play_with(nth, true)) {
        nth++;
    }
    print_message("%u calls failed in turn\n", nth - 1);
    assert_true(nth > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_is_applied_once_whichever_call_fails),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
