/* Remote runs under a protection and a freeze. */
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

#define MATCHING "/v1/matching/acme/*/-/"
#define CONFIRM RUNS_V1 "/-/runs/1/confirm"

static void change(struct site *site, const char *target)
{
    assert_int_equal(site_call(site, "POST", target, "{\"reason\":\"r\"}"), 200);
}

static unsigned start_destroy(struct site *site)
{
    return site_run_start(site, "ann",
                          (struct run_request){.configuration = site_configuration(site, "config"),
                                               .destroy = true,
                                               .auto_apply = true});
}

static void a_protected_destroy_is_applied_only_when_allowed(void **state)
{
    struct site *site = *state;

    assert_int_equal(start_destroy(site), 200);
    change(site, MATCHING "protect");
    assert_refused(site, start_destroy(site), 423, "destroy_protected");

    struct site_job plan = run_claim(site);
    site_job_finish(site, &plan, true);
    assert_run(site, 1, "status", "planned");
    assert_refused(site, site_call(site, "POST", CONFIRM, NULL), 423, "destroy_protected");
    assert_no_job(site);
    assert_int_equal(site_call(site, "POST", CONFIRM, "{\"allow_destroy\":true}"), 200);

    struct site_job apply = run_claim(site);
    assert_int_equal(site_job_write(site, &apply, 2), 200);
}

static void a_freeze_makes_runs_wait_and_lets_an_apply_finish(void **state)
{
    struct site *site = *state;
    struct site_job apply = run_to_apply(site);
    struct error err;

    change(site, MATCHING "hold");
    assert_int_equal(locks_release(site->locks, (struct lock_key){RUNS_WORKSPACE, apply.run},
                                   LOCK_RELEASE_ALWAYS, &err),
                     ST_OK);
    site_runs_pass(site, 5000);
    assert_int_equal(site_job_write(site, &apply, 2), 200);
    site_job_finish(site, &apply, true);
    assert_run(site, 1, "status", "applied");

    run_start(site, RUN_APPLY);
    assert_no_job(site);
    change(site, MATCHING "unlock");

    struct site_job plan = run_claim(site);
    site_job_finish(site, &plan, true);
    change(site, MATCHING "hold");
    assert_refused(site, site_run_decide(site, "bob", 2, RUN_CONFIRM), 423, "locked");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        agent_test(a_protected_destroy_is_applied_only_when_allowed),
        agent_test(a_freeze_makes_runs_wait_and_lets_an_apply_finish),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
