/* The run queue is a hint, so no answer may depend on it. */
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

static void lose_queue(struct site *site)
{
    site_remove(site, RUN_QUEUE_KEY);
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

static void assert_runs_go_on(struct site *site)
{
    assert_reads(site, "/v1/runs", "runs.#", "2");
    assert_member(site, "runs.0.status", "pending");
    run_claim(site);
}

/* So it is in a store that has only the journal system/run-queue. */
static void open_runs_go_on_without_the_queue(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_PLAN);
    run_start(site, RUN_APPLY);
    lose_queue(site);
    assert_runs_go_on(site);
}

static void open_runs_go_on_with_a_damaged_queue(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_PLAN);
    run_start(site, RUN_APPLY);
    site_flip_bit(site, RUN_QUEUE_KEY, 0);
    assert_runs_go_on(site);
}

static void a_rebuilt_queue_has_ended_runs_and_costs_an_idle_node_one_read(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_PLAN);
    lose_queue(site);
    assert_reads(site, "/v1/runs", "runs.0.status", "planned_and_finished");
    site->faults.store_calls = 0;
    runs_sweep(site_runs(site));
    assert_int_equal(site->faults.store_calls, 1);
}

static size_t queue_size(struct site *site)
{
    SCOPED(store_object) queue = {0};
    struct error err;

    assert_int_equal(store_get(site->store, RUN_QUEUE_KEY, STORE_WHOLE, &queue, &err), ST_OK);
    return queue.bytes.len;
}

static void the_queue_does_not_grow_with_the_runs(void **state)
{
    struct site *site = *state;

    run_plan(site, RUN_PLAN);

    size_t size = queue_size(site);
    for (int i = 0; i < 5; i++) {
        site_switch(site);
        run_plan(site, RUN_PLAN);
    }
    assert_int_equal(queue_size(site), size);
    assert_reads(site, "/v1/journals?after=system/", "journals.#", "2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        agent_test(verify_checkpoint_and_audit_find_runs_without_the_queue),
        agent_test(open_runs_go_on_without_the_queue),
        agent_test(open_runs_go_on_with_a_damaged_queue),
        agent_test(a_rebuilt_queue_has_ended_runs_and_costs_an_idle_node_one_read),
        agent_test(the_queue_does_not_grow_with_the_runs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
