/* Jobs that share one token, as the real clients make their requests. */
#include <string.h>

#include "backend/ledger/lock/locking.h"
#include "tests/support/site_cloud_state.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

static struct site_text start_job(struct site *site)
{
    struct site_text job = app_visit(site);

    assert_int_equal(app_action_at(site, job.text, "lock"), 200);
    return job;
}

static void run_job(struct site *site, int64_t serial, const char *mark)
{
    struct site_text job = start_job(site);

    assert_int_equal(app_write_at(site, job.text, serial, mark), 201);
    assert_int_equal(app_action_at(site, job.text, "unlock"), 200);
}

/* As Redis may: no event tells of it. */
static void forget_lock(struct site *site)
{
    SCOPED(lock) lock = {0};
    struct error err;

    assert_int_equal(locks_get(site->locks, "acme/app", &lock, &err), ST_OK);
    assert_int_equal(locks_release(site->locks, (struct lock_key){lock.name, lock.id},
                                   LOCK_RELEASE_ALWAYS, &err),
                     ST_OK);
}

static void an_orphan_neither_writes_under_the_next_lock_nor_releases_it(void **state)
{
    struct site *site = *state;

    run_job(site, 1, "one");
    struct site_text orphan = start_job(site);
    assert_int_equal(app_action(site, "force-unlock"), 200);
    assert_titled(site, app_write_at(site, orphan.text, 2, "orphan"), 410, "lock_lost");

    struct site_text next = start_job(site);
    assert_int_equal(app_write_at(site, next.text, 2, "next"), 201);
    site_switch(site);
    assert_titled(site, app_write_at(site, orphan.text, 3, "orphan"), 423, "locked");
    assert_state(site, APP_V1 "/refusals/3/body", 3, "a", "orphan");
    assert_int_equal(app_action_at(site, orphan.text, "unlock"), 409);

    assert_int_equal(app_write_at(site, next.text, 3, "next"), 201);
    assert_int_equal(app_action_at(site, next.text, "unlock"), 200);
    assert_titled(site, app_write_at(site, orphan.text, 4, "orphan"), 409, "after_refusal");
    assert_state(site, APP_STATE, 3, "a", "next");
}

static void a_forgotten_lock_and_a_lost_write_replace_nothing_unread(void **state)
{
    struct site *site = *state;

    run_job(site, 1, "one");
    struct site_text orphan = start_job(site);
    site->faults.down[FAULTY_LOCKS] = true;
    assert_int_equal(app_write_at(site, orphan.text, 2, "orphan"), 503);
    site->faults.down[FAULTY_LOCKS] = false;
    forget_lock(site);

    run_job(site, 2, "unread");
    assert_titled(site, app_write_at(site, orphan.text, 3, "orphan"), 410, "superseded");
    assert_state(site, APP_V1 "/refusals/2/body", 3, "a", "orphan");
    assert_state(site, APP_STATE, 2, "a", "unread");
}

static void a_forgotten_lock_costs_nothing_while_nobody_else_writes(void **state)
{
    struct site *site = *state;
    struct site_text job = start_job(site);

    forget_lock(site);
    assert_int_equal(app_write_at(site, job.text, 1, "first"), 201);
    assert_int_equal(app_write_at(site, job.text, 2, "second"), 201);
    assert_int_equal(site_call(site, "DELETE", APP_STATE, NULL), 200);
    assert_titled(site, app_write_at(site, job.text, 3, "revives"), 410, "superseded");
}

static void a_job_that_waited_for_the_lock_starts_from_its_base(void **state)
{
    struct site *site = *state;
    struct site_text waiting = app_visit(site);

    run_job(site, 1, "one");
    assert_int_equal(app_action_at(site, waiting.text, "lock"), 200);
    assert_int_equal(app_write_at(site, waiting.text, 2, "two"), 201);
}

static void another_jobs_bytes_are_no_resend(void **state)
{
    struct site *site = *state;
    struct site_text orphan = start_job(site);

    forget_lock(site);
    struct site_text next = start_job(site);
    assert_int_equal(app_write_at(site, next.text, 1, "next"), 201);
    assert_int_equal(app_action(site, "force-unlock"), 200);
    assert_int_equal(app_write_at(site, next.text, 1, "next"), 201);
    assert_titled(site, app_write_at(site, orphan.text, 1, "next"), 410, "superseded");
}

static void a_refusal_bars_its_own_job_and_no_other(void **state)
{
    struct site *site = *state;

    run_job(site, 5, "five");
    struct site_text jobs[] = {app_visit(site), app_visit(site), app_visit(site)};
    for (size_t i = 0; i < 2; i++) {
        assert_titled(site, app_write_at(site, jobs[i].text, 5, "stale"), 409, "stale_serial");
    }
    assert_titled(site, app_write_at(site, jobs[1].text, 6, "raised"), 409, "after_refusal");
    assert_int_equal(app_write_at(site, jobs[2].text, 6, "afresh"), 201);
}

static void a_resent_lock_is_granted_to_its_own_job_alone(void **state)
{
    struct site *site = *state;
    struct site_text other = site_token_new(site, "other", "write:acme/*", NULL);
    struct site_text job = start_job(site);

    site_switch(site);
    assert_int_equal(app_action_at(site, job.text, "lock"), 200);
    assert_int_equal(app_action_at(site, app_visit(site).text, "lock"), 409);
    site->token = other.text;
    assert_int_equal(app_action_at(site, job.text, "lock"), 409);
    assert_int_equal(app_action_at(site, job.text, "unlock"), 409);
    assert_int_equal(app_write_at(site, job.text, 1, "borrowed"), 423);
}

static void a_resent_force_unlock_spares_the_next_lock(void **state)
{
    struct site *site = *state;
    struct site_text forcing = app_visit(site);

    start_job(site);
    assert_int_equal(app_action_at(site, forcing.text, "force-unlock"), 200);
    assert_int_equal(app_action_at(site, forcing.text, "force-unlock"), 200);
    struct site_text next = start_job(site);
    assert_int_equal(app_action_at(site, forcing.text, "force-unlock"), 200);
    assert_int_equal(app_write_at(site, next.text, 1, "next"), 201);
}

static void a_script_has_a_constant_id_and_holds_by_its_credential(void **state)
{
    struct site *site = *state;
    struct site_text early = app_visit(site);

    assert_reads(site, early.text, "data.id", strrchr(early.text, '/') + 1);
    assert_reads(site, "/api/v2/organizations/acme/workspaces/app", "data.id", "ws-YWNtZS9hcHA");
    assert_int_equal(app_action(site, "lock"), 200);
    assert_int_equal(app_write_at(site, app_visit(site).text, 1, "pushed"), 201);
    assert_titled(site, app_write_at(site, early.text, 2, "unread"), 410, "superseded");

    assert_int_equal(app_action_at(site, APP_WORKSPACE ".1-made-up", "lock"), 400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(an_orphan_neither_writes_under_the_next_lock_nor_releases_it),
        site_test(a_forgotten_lock_and_a_lost_write_replace_nothing_unread),
        site_test(a_forgotten_lock_costs_nothing_while_nobody_else_writes),
        site_test(a_job_that_waited_for_the_lock_starts_from_its_base),
        site_test(another_jobs_bytes_are_no_resend),
        site_test(a_refusal_bars_its_own_job_and_no_other),
        site_test(a_resent_lock_is_granted_to_its_own_job_alone),
        site_test(a_resent_force_unlock_spares_the_next_lock),
        site_test(a_script_has_a_constant_id_and_holds_by_its_credential),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
