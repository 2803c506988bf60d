/* The run queue is a hint, so no answer may depend on it. */
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

static void lose_queue(struct site *site)
{
    site_remove(site, "system/run-queue/0000000001.zst");
    site_remove(site, "system/run-queue/0000000002.zst");
    site_restart(site);
}

static void verify_checkpoint_and_audit_find_runs_without_the_queue(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_PLAN);
    lose_queue(site);
    assert_store_verifies(site);
    assert_reads(site, "/v1/journals?heads=true", "journals.3.journal", "states/acme%2Fapp/runs");
    assert_member(site, "journals.3.number", "3");
    assert_reads(site, "/v1/audit?kind=run_start", "entries.#", "1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        agent_test(verify_checkpoint_and_audit_find_runs_without_the_queue),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
