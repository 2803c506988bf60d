#include "tests/support/site_resources.h"
#include "tests/support/states.h"
#include "tests/support/unit.h"

#define S "/v1/states/app/-"
#define LOCKED "/state/app?ID=A"
#define NEWEST "versions.0.operation."

/* Posts a state whose instances have the keys from `first` up to but not including `end`. Those
 * below `replaced` have a new id. */
static void put_range(struct site *site, const char *target, int first, int end, int replaced)
{
    SCOPED(buf) resources = {0};

    buf_add_text(&resources, "");
    for (int i = first; i < end; i++) {
        buf_printf(&resources, "%sr%d=%s-%d", i > first ? " " : "", i, i < replaced ? "new" : "i",
                   i);
    }
    site_put_resources(site, target, buf_text(&resources));
}

static void lock(struct site *site, const char *method)
{
    assert_int_equal(site_lock(site, method, "/state/app", "A"), 200);
}

/* Versions 2 to 4 are one destroy of the 7 resources of version 1. */
static void destroy_slowly(struct site *site)
{
    put_range(site, "/state/app", 0, 7, 0);
    lock(site, "LOCK");
    put_range(site, LOCKED, 0, 4, 0);
    put_range(site, LOCKED, 0, 1, 0);
    put_range(site, LOCKED, 0, 0, 0);
    lock(site, "UNLOCK");
}

static void the_alarm_goes_by_count_and_by_share(void **state)
{
    static const struct {
        int had;
        int first;
        int end;
        const char *alarm;
    } cases[] = {
        {10, 0, 6, "(none)"},
        {10, 0, 5, "5 of 10 resources removed"},
        {50, 0, 41, "(none)"},
        {50, 0, 40, "10 of 50 resources removed"},
        {4, 4, 8, "All 4 resources removed"},
        {1, 0, 0, "1 of 1 resource removed"},
    };
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        put_range(site, "/state/app", 0, cases[i].had, 0);
        put_range(site, "/state/app", cases[i].first, cases[i].end, 0);
        assert_reads(site, S "/versions", NEWEST "alarm.message", cases[i].alarm);
        assert_reads(site, S "/diff", "operation.alarm.message", cases[i].alarm);
    }
}

static void a_replacement_is_no_alarm_while_under_way_or_afterwards(void **state)
{
    struct site *site = *state;

    put_range(site, "/state/app", 0, 41, 0);
    lock(site, "LOCK");
    put_range(site, LOCKED, 13, 41, 0);
    assert_reads(site, S "/versions", NEWEST "under_way", "true");
    assert_member(site, NEWEST "changes.removed", "13");
    assert_member(site, NEWEST "alarm", "(none)");
    put_range(site, LOCKED, 0, 41, 13);
    assert_reads(site, S "/diff", "operation.under_way", "true");
    lock(site, "UNLOCK");
    assert_reads(site, S "/versions", "versions.1.operation",
                 "{\"first\":2,\"last\":3,\"before\":1,\"changes\":{\"added\":0,\"changed\":13,"
                 "\"removed\":0,\"moved\":0}}");
    assert_member(site, "versions.1.changes.removed", "13");
    assert_reads(site, S "/diff?from=3&to=1", "untracked.#", "13");
    assert_member(site, "operation", "(none)");
}

static void an_operation_is_whole_across_pages_and_filters(void **state)
{
    struct site *site = *state;

    put_range(site, "/state/app", 0, 4, 0);
    lock(site, "LOCK");
    for (int i = 0; i < 120; i++) {
        put_range(site, LOCKED, 0, 3, i % 2);
    }
    assert_reads(site, S "/versions", "versions.99.operation.first", "2");
    put_range(site, LOCKED, 0, 1, 0);
    lock(site, "UNLOCK");
    put_range(site, "/state/app", 0, 2, 0);
    assert_reads(site, S "/versions", "versions.99.operation.last", "122");
    assert_member(site, "versions.99.operation.alarm.dropped", "3");
    assert_reads(site, S "/versions?after=3", NEWEST "last", "122");
    assert_member(site, "versions.1.operation.last", "1");
    assert_reads(site, S "/versions?after=50&kind=write", NEWEST "changes.removed", "3");
}

static void the_default_diff_is_that_of_the_last_operation(void **state)
{
    struct site *site = *state;

    destroy_slowly(site);
    assert_reads(site, S "/diff", "from.version", "1");
    assert_member(site, "counts.resource.removed", "7");
    assert_member(site, "operation.alarm.cause", "resources_dropped");
    assert_reads(site, S "/diff?to=4", "from.version", "3");
    assert_member(site, "operation", "(none)");
}

static void a_damaged_version_does_not_part_an_operation(void **state)
{
    struct site *site = *state;

    destroy_slowly(site);
    site_flip_bit(site, "states/app/versions/0000000003.zst", 20);
    site_restart(site);
    assert_reads(site, S "/versions", "versions.1.kind", "damaged");
    assert_member(site, "versions.1.operation.first", "2");
    assert_member(site, NEWEST "changes.removed", "7");
    assert_reads(site, S "/versions?after=4", NEWEST "last", "4");
}

static void without_content_the_records_still_tell_of_a_loss(void **state)
{
    struct site *site = *state;

    destroy_slowly(site);
    assert_reads(site, S "/versions", NEWEST "changes.removed", "7");
    assert_int_equal(site_call(site, "POST", S "/purge", "{\"version\":1,\"reason\":\"leak\"}"),
                     200);
    assert_reads(site, S "/versions", NEWEST "gap", "purged");
    assert_member(site, NEWEST "changes", "(none)");
    assert_member(site, NEWEST "alarm.message", "All 7 resources removed");
}

static void an_encrypted_state_has_operations_but_no_loss(void **state)
{
    struct site *site = *state;

    put_range(site, "/state/app", 0, 20, 0);
    lock(site, "LOCK");
    site_put_opaque(site, LOCKED);
    site_put_opaque(site, LOCKED);
    lock(site, "UNLOCK");
    assert_reads(site, S "/versions", "versions.0.operation",
                 "{\"first\":2,\"last\":3,\"before\":1,\"gap\":\"opaque\"}");
}

static void changes_under_one_hold_are_separate_operations(void **state)
{
    struct site *site = *state;

    destroy_slowly(site);
    assert_int_equal(site_call(site, "POST", S "/hold", "{\"reason\":\"repair\"}"), 200);
    assert_int_equal(site_call(site, "POST", S "/rollback", "{\"version\":1}"), 200);
    assert_int_equal(site_call(site, "POST", S "/rollback", "{\"version\":3}"), 200);
    assert_reads(site, S "/versions", NEWEST "first", "6");
    assert_member(site, NEWEST "changes.removed", "6");
    assert_member(site, NEWEST "alarm", "(none)");
    assert_member(site, NEWEST "under_way", "(none)");
    assert_member(site, "versions.1.operation.changes.added", "7");
}

static void a_delete_and_another_lineage_are_alarms(void **state)
{
    struct site *site = *state;

    put_range(site, "/state/app", 0, 1, 0);
    assert_int_equal(states_call(site, "POST", "/state/app", STATE_OF(1, "")), 412);
    assert_int_equal(site_call(site, "POST", S "/adopt", "{\"refusal\":1}"), 200);
    assert_int_equal(site_call(site, "DELETE", "/state/app", NULL), 200);
    assert_reads(site, S "/versions", NEWEST "alarm.cause", "deleted");
    assert_member(site, "versions.1.operation.alarm.cause", "lineage");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(the_alarm_goes_by_count_and_by_share),
        site_test(a_replacement_is_no_alarm_while_under_way_or_afterwards),
        site_test(an_operation_is_whole_across_pages_and_filters),
        site_test(the_default_diff_is_that_of_the_last_operation),
        site_test(a_damaged_version_does_not_part_an_operation),
        site_test(without_content_the_records_still_tell_of_a_loss),
        site_test(an_encrypted_state_has_operations_but_no_loss),
        site_test(changes_under_one_hold_are_separate_operations),
        site_test(a_delete_and_another_lineage_are_alarms),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
