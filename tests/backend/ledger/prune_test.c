/* What a prune takes of an apply's saves, and what it makes of a clock that jumps. */
#include <inttypes.h>

#include "backend/ledger/retention/schedule.h"
#include "tests/support/sections.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define S "/v1/states/app/-"
#define KEEP_TEN "{\"keep_versions\":10}"
#define KEEP_90_DAYS "{\"keep_age\":\"90d\"}"
#define DAY_MS INT64_C(86400000)
#define JUMP_MS (400 * DAY_MS)

#define assert_prunes(site, body, versions)                                                        \
    do {                                                                                           \
        assert_int_equal(site_call(site, "POST", S "/prune", body), 200);                          \
        assert_member(site, "versions", versions);                                                 \
    } while (0)

/* The requests of one apply: LOCK, GET, a POST with the lock's ID for each save, and UNLOCK. */
static void apply(struct site *site, int64_t first_serial, int64_t last_serial)
{
    SCOPED_FREE char *id = mem_printf("lock-%" PRId64, first_serial);
    SCOPED_FREE char *target = mem_printf(APP "?ID=%s", id);

    assert_int_equal(site_lock(site, "LOCK", APP, id), 200);
    assert_int_equal(site_call(site, "GET", APP, NULL), first_serial == 1 ? 404 : 200);
    for (int64_t serial = first_serial; serial <= last_serial; serial++) {
        SCOPED_FREE char *mark = mem_printf("mark-%" PRId64, serial);

        assert_int_equal(site_post(site, target, serial, "a", mark), 200);
    }
    assert_int_equal(site_lock(site, "UNLOCK", APP, id), 200);
}

static void apply_each(struct site *site, int64_t first_serial, int64_t last_serial)
{
    for (int64_t serial = first_serial; serial <= last_serial; serial++) {
        apply(site, serial, serial);
    }
}

static void undo_works_after_an_apply_saved_more_often_than_a_prune_keeps(void **state)
{
    struct site *site = *state;

    apply(site, 1, 1);
    apply(site, 2, 13);
    assert_prunes(site, KEEP_TEN, "[[2,4]]");
    assert_prunes(site, KEEP_TEN, "[]");
    site->time.now_ms += 100 * DAY_MS;
    assert_prunes(site, KEEP_90_DAYS, "[[5,12]]");
    assert_prunes(site, "{\"keep_versions\":1}", "[]");
    assert_int_equal(site_call(site, "POST", S "/undo", "{}"), 200);
    assert_state(site, APP, 14, "a", "mark-1");
    assert_prunes(site, "{\"keep_versions\":1}", "[[1,1]]");
}

static void interim_saves_go_before_the_results_of_earlier_applies(void **state)
{
    struct site *site = *state;

    apply_each(site, 1, 3);
    apply(site, 4, 6);
    apply(site, 7, 18);
    assert_prunes(site, KEEP_TEN, "[[4,5],[7,12]]");
    apply_each(site, 19, 25);
    assert_prunes(site, KEEP_TEN, "[[1,2],[13,17]]");
    assert_state(site, APP "?version=3", 3, "a", "mark-3");
}

static void a_prune_after_a_dry_run_takes_only_what_that_showed(void **state)
{
    struct site *site = *state;

    apply(site, 1, 1);
    apply(site, 2, 4);
    assert_prunes(site, "{\"keep_versions\":1,\"dry_run\":true}", "[[2,3]]");
    assert_member(site, "head", "4");
    apply(site, 5, 5);
    assert_prunes(site, "{\"keep_versions\":1,\"up_to\":3,\"as_of\":4}", "[[2,3]]");
}

static void a_jump_ahead_prunes_nothing_until_it_has_lasted(void **state)
{
    struct site *site = *state;

    apply_each(site, 1, 4);
    site->time.now_ms += DAY_MS;
    assert_prunes(site, KEEP_90_DAYS, "[]");
    assert_member(site, "clock_in_doubt", "(none)");
    for (int jumps = 0; jumps < 2; jumps++) {
        site->time.jump_ms = JUMP_MS;
        assert_prunes(site, KEEP_90_DAYS, "[]");
        assert_member(site, "clock_in_doubt", "true");
        site->time.now_ms += 5000;
        site->time.jump_ms = 0;
        assert_prunes(site, KEEP_90_DAYS, "[]");
        site->time.now_ms += DAY_MS;
    }
    site->time.jump_ms = JUMP_MS;
    assert_prunes(site, KEEP_90_DAYS, "[]");
    site->time.now_ms += CLOCK_PROOF_MS;
    assert_prunes(site, KEEP_90_DAYS, "[[1,2]]");
}

static void a_node_that_starts_and_writes_during_a_jump_prunes_only_what_was_old(void **state)
{
    struct site *site = *state;

    apply_each(site, 1, 2);
    site->time.now_ms += 100 * DAY_MS;
    apply_each(site, 3, 5);
    site->time.jump_ms = JUMP_MS;
    site_restart(site);
    apply_each(site, 6, 8);
    assert_prunes(site, KEEP_90_DAYS, "[[1,1]]");
}

static void the_schedule_believes_no_jump_and_looks_again_in_an_hour(void **state)
{
    struct site *site = *state;
    SCOPED(settings) settings;
    struct prune_schedule *schedule = NULL;
    struct error err;

    sections_load(&settings, "[retention all]\nkeep_age = 90d\n");
    assert_int_equal(prune_schedule_new(&settings, &site->log, &schedule, &err), ST_OK);
    apply_each(site, 1, 3);
    site->time.jump_ms = JUMP_MS;
    site_restart(site);
    prune_schedule_run(schedule, site->node.ledger, &site->time.clock);
    assert_state(site, APP "?version=1", 1, "a", "mark-1");
    site->time.now_ms += CLOCK_PROOF_MS;
    prune_schedule_run(schedule, site->node.ledger, &site->time.clock);
    assert_int_equal(site_call(site, "GET", APP "?version=1", NULL), 410);
    prune_schedule_free(schedule);
}

static void a_version_stamped_in_the_future_holds_up_no_prune(void **state)
{
    struct site *site = *state;

    apply_each(site, 1, 1);
    site->time.jump_ms = JUMP_MS;
    apply_each(site, 2, 3);
    site->time.jump_ms = 0;
    apply_each(site, 4, 6);
    site->time.now_ms += 89 * DAY_MS;
    assert_prunes(site, KEEP_90_DAYS, "[]");
    site->time.now_ms += 2 * DAY_MS;
    assert_prunes(site, KEEP_90_DAYS, "[[1,4]]");
}

static void assert_ages_from_now(struct site *site, const char *versions)
{
    site->time.jump_ms = 0;
    site->time.now_ms += 89 * DAY_MS;
    assert_prunes(site, KEEP_90_DAYS, "[]");
    site->time.now_ms += 2 * DAY_MS;
    assert_prunes(site, KEEP_90_DAYS, versions);
}

static void versions_stamped_after_a_jump_back_are_not_old(void **state)
{
    struct site *site = *state;

    site->time.jump_ms = -JUMP_MS;
    apply_each(site, 1, 4);
    assert_ages_from_now(site, "[[1,2]]");
}

static void versions_of_a_node_that_started_after_a_jump_back_are_not_old(void **state)
{
    struct site *site = *state;

    apply_each(site, 1, 1);
    site->time.now_ms += 50 * DAY_MS;
    site->time.jump_ms = -JUMP_MS;
    site_restart(site);
    apply_each(site, 2, 3);
    site->time.jump_ms = 0;
    apply_each(site, 4, 4);
    assert_ages_from_now(site, "[[1,2]]");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(undo_works_after_an_apply_saved_more_often_than_a_prune_keeps),
        site_test(interim_saves_go_before_the_results_of_earlier_applies),
        site_test(a_prune_after_a_dry_run_takes_only_what_that_showed),
        site_test(a_jump_ahead_prunes_nothing_until_it_has_lasted),
        site_test(a_node_that_starts_and_writes_during_a_jump_prunes_only_what_was_old),
        site_test(the_schedule_believes_no_jump_and_looks_again_in_an_hour),
        site_test(a_version_stamped_in_the_future_holds_up_no_prune),
        site_test(versions_stamped_after_a_jump_back_are_not_old),
        site_test(versions_of_a_node_that_started_after_a_jump_back_are_not_old),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
