#include "tests/support/site_resources.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define VERSIONS "/v1/states/app/-/versions"
#define BLAME "/v1/states/app/-/blame?address="
#define OBJECT(number) "states/app/versions/000000000" #number ".zst"

static void put_story(struct site *site)
{
    site_put_resources(site, APP, "a=1 ab=2 m1=3");
    site_put_resources(site, APP, "a=1+x ab=2 m1=3 m2=4");
    site_put_resources(site, APP, "c=1+x ab=2+x m1=3 m2=4");
    site_put_resources(site, APP, "ab=2+x m1=3 m2=4");
}

static void history_counts_changes_and_marks_unlocked_writes(void **state)
{
    struct site *site = *state;

    put_story(site);
    assert_int_equal(site_lock(site, "LOCK", APP, "one"), 200);
    site_put_resources(site, APP "?ID=one", "");
    assert_reads(site, VERSIONS, "versions.4.changes",
                 "{\"added\":3,\"changed\":0,\"removed\":0,\"moved\":0}");
    assert_member(site, "versions.2.changes",
                  "{\"added\":0,\"changed\":1,\"removed\":0,\"moved\":1}");
    assert_member(site, "versions.0.changes.removed", "3");
    assert_member(site, "versions.0.unlocked", "(none)");
    assert_member(site, "versions.1.unlocked", "true");
}

static void history_filters_and_pages(void **state)
{
    struct site *site = *state;

    for (int i = 0; i < 120; i++) {
        site_put_resources(site, APP, i % 2 == 0 ? "a=1" : "a=1+x");
    }
    assert_int_equal(site_call(site, "POST", "/v1/states/app/-/rollback", "{\"version\":1}"), 200);
    assert_reads(site, VERSIONS "?kind=rollback,adopt", "versions.#", "1");
    assert_refused(site, site_call(site, "GET", VERSIONS "?actor=nobody", NULL), 404, "no_actor");
    assert_reads(site, VERSIONS "?kind=write&actor=admin", "next", "21");
    assert_reads(site, VERSIONS "?kind=write&after=21", "versions.#", "20");
    assert_reads(site, VERSIONS "?since=2026-01-01T00:00:02Z&until=2026-01-01T00:00:04Z",
                 "versions.#", "2");
    assert_reads(site, VERSIONS "?since=1s", "versions.#", "3");
    assert_refused(site, site_call(site, "GET", VERSIONS "?since=soon", NULL), 400, "bad_request");

    assert_reads(site, BLAME "aws_instance.a", "next", "22");
    assert_reads(site, BLAME "aws_instance.a&after=22", "versions.#", "21");
    assert_member(site, "versions.20.instances.0.action", "added");

    site->faults.store_calls = 0;
    assert_reads(site, BLAME "aws_instance.a", "complete", "true");
    /* Two confirm the head and look for a newer version, and one looks for a purge. */
    assert_int_equal(site->faults.store_calls, 3);
}

static void blame_follows_an_instance_and_a_module(void **state)
{
    struct site *site = *state;

    put_story(site);
    assert_reads(site, BLAME "aws_instance.a", "versions.#", "3");
    assert_member(site, "versions.0.instances",
                  "[{\"address\":\"aws_instance.c\",\"action\":\"moved\","
                  "\"from\":\"aws_instance.a\"}]");
    assert_member(site, "versions.1.instances.0.action", "changed");
    assert_member(site, "versions.2.instances.#", "1");
    assert_member(site, "versions.2.actor", "admin");
    assert_reads(site, BLAME "aws_instance.c", "versions.0.instances.0.action", "removed");
    assert_member(site, "versions.0.time", "2026-01-01T00:00:04.000Z");

    site_switch(site);
    assert_int_equal(site_call(site, "DELETE", APP, NULL), 200);
    site_switch(site);
    assert_reads(site, BLAME "module.m", "versions.#", "3");
    assert_member(site, "versions.0.kind", "delete");
    assert_member(site, "versions.0.instances.#", "2");
    assert_refused(site, site_call(site, "GET", BLAME "%25", NULL), 400, "bad_request");
    assert_refused(site, site_call(site, "GET", "/v1/states/b/-/blame?address=a.b", NULL), 404,
                   "no_state");
}

static void gaps_are_said_and_mended_damage_closes_one(void **state)
{
    struct site *site = *state;

    site_put_resources(site, APP, "a=1");
    site_put_resources(site, APP, "a=1 b=2");
    site_put_opaque(site, APP);
    site_put_opaque(site, APP);
    site_put_resources(site, APP, "b=2");
    site_put_resources(site, APP, "b=2+x");
    site_put_resources(site, APP, "b=2+y");
    assert_int_equal(
        site_call(site, "POST", "/v1/states/app/-/purge", "{\"version\":1,\"reason\":\"leak\"}"),
        200);
    site_flip_bit(site, OBJECT(6), -3);

    assert_reads(site, BLAME "aws_instance.a", "gaps",
                 "[{\"first\":6,\"last\":6,\"gap\":\"damaged\"},{\"first\":3,\"last\":4,"
                 "\"gap\":\"opaque\"},{\"first\":1,\"last\":1,\"gap\":\"purged\"}]");
    assert_member(site, "versions.0.instances.0.action", "removed");
    assert_member(site, "versions.0.since", "2");
    assert_member(site, "versions.1.instances.0.action", "present");
    assert_reads(site, VERSIONS, "versions.0.changes.since", "5");
    assert_member(site, "versions.1.gap", "damaged");
    assert_member(site, "versions.5.changes", "(none)");

    site_flip_bit(site, OBJECT(6), -3);
    assert_reads(site, BLAME "aws_instance.b", "versions.1.version", "6");
    assert_member(site, "gaps.#", "2");
}

static void a_store_restored_from_a_backup_is_indexed_afresh(void **state)
{
    struct site *site = *state;

    put_story(site);
    assert_reads(site, BLAME "aws_instance.c", "versions.0.version", "4");
    site_remove(site, OBJECT(4));
    site_switch(site);
    assert_int_equal(site_call(site, "POST", "/v1/store/accept", "{}"), 200);
    site_put_resources(site, APP, "c=1+x");
    site_put_resources(site, APP, "c=1+y");
    site_switch(site);
    assert_reads(site, BLAME "aws_instance.c", "versions.0.version", "5");
    assert_member(site, "versions.1.instances.0.action", "moved");
}

/* Every reading of this clock takes a millisecond. */
static int64_t running_ms(void *self)
{
    return ((struct fake_clock *)self)->now_ms++;
}

static void an_answer_cut_short_says_so_and_the_next_goes_on(void **state)
{
    struct site *site = *state;

    put_story(site);
    site->index_options.catch_up_ms = 1;
    site->time.clock.steady_ms = running_ms;
    site_restart(site);
    assert_reads(site, VERSIONS, "versions.3.pending", "true");
    assert_reads(site, BLAME "aws_instance.a", "complete", "false");
    assert_member(site, "pending", "3");
    assert_reads(site, BLAME "aws_instance.a", "pending", "2");
    assert_reads(site, BLAME "aws_instance.a", "pending", "1");
    assert_reads(site, BLAME "aws_instance.a", "complete", "true");
    assert_member(site, "versions.#", "3");
}

static void no_fault_is_taken_for_a_gap_or_fails_history(void **state)
{
    struct site *site = *state;

    put_story(site);
    for (unsigned nth = 1; nth == 1 || site->faults.fired; nth++) {
        site_restart(site);
        site->faults = (struct faults){.nth = nth};
        assert_reads(site, VERSIONS, "versions.#", "4");
        site->faults.nth = 0;
        assert_reads(site, BLAME "aws_instance.a", "gaps.#", "0");
        assert_member(site, "versions.#", "3");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(history_counts_changes_and_marks_unlocked_writes),
        site_test(history_filters_and_pages),
        site_test(blame_follows_an_instance_and_a_module),
        site_test(gaps_are_said_and_mended_damage_closes_one),
        site_test(a_store_restored_from_a_backup_is_indexed_afresh),
        site_test(an_answer_cut_short_says_so_and_the_next_goes_on),
        site_test(no_fault_is_taken_for_a_gap_or_fails_history),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
