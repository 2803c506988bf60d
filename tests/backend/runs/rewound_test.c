/* Runs that are open again because the store has gone back in time. */
#include <inttypes.h>

#include "tests/support/scratch.h"
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

static void accept_store(struct site *site)
{
    site->time.now_ms += 2000;
    assert_int_equal(site_call(site, "POST", "/v1/store/accept", "{}"), 200);
    site_restart(site);
}

/* Cancels or discards run 1, and loses that step. */
static void lose_next_step(struct site *site, enum run_decision decision)
{
    int64_t kept = run_entries(site, "runs");

    assert_int_equal(site_run_decide(site, "ann", 1, decision), 200);
    for (int64_t number = run_entries(site, "runs"); number > kept; number--) {
        SCOPED_FREE char *key = mem_printf("states/acme%%2Fapp/runs/%010" PRId64 ".zst", number);

        site_remove(site, key);
    }
    accept_store(site);
}

static void assert_ended_by_rewind(struct site *site, const char *status)
{
    assert_run(site, 1, "status", status);
    assert_member_has(site, "detail", "may have been applied already");
    assert_holder(site, "nobody");
}

static void a_confirmed_run_is_not_applied_and_a_new_one_is(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_SAVED);
    assert_int_equal(site_run_decide(site, "bob", 1, RUN_CONFIRM), 200);
    lose_next_step(site, RUN_CANCEL);
    accept_store(site); /* A later acceptance without losses does not hide the first. */
    assert_no_job(site);
    assert_ended_by_rewind(site, "errored");

    run_plan(site, RUN_APPLY);
    assert_int_equal(site_run_decide(site, "bob", 2, RUN_CONFIRM), 200);
    run_claim(site);
    assert_run(site, 2, "status", "applying");
}

static void a_planned_run_cannot_be_confirmed(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_SAVED);
    lose_next_step(site, RUN_DISCARD);
    assert_int_equal(site_run_decide(site, "bob", 1, RUN_CONFIRM), 409);
    assert_ended_by_rewind(site, "discarded");
}

static void a_pending_run_that_would_apply_by_itself_ends(void **state)
{
    struct site *site = *state;
    struct run_request request = {.configuration = site_configuration(site, "x"),
                                  .auto_apply = true};

    assert_int_equal(site_run_start(site, "ann", request), 200);
    lose_next_step(site, RUN_CANCEL);
    assert_no_job(site);
    assert_ended_by_rewind(site, "errored");
}

static void a_loss_in_another_state_ends_no_run(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_APPLY);
    assert_int_equal(site_post(site, "/state/other", 1, "L", "x"), 200);
    scratch_free(site_path(site, "states/other"));
    accept_store(site);
    assert_int_equal(site_run_decide(site, "bob", 1, RUN_CONFIRM), 200);
    run_claim(site);
    assert_run(site, 1, "status", "applying");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        agent_test(a_confirmed_run_is_not_applied_and_a_new_one_is),
        agent_test(a_planned_run_cannot_be_confirmed),
        agent_test(a_pending_run_that_would_apply_by_itself_ends),
        agent_test(a_loss_in_another_state_ends_no_run),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
