/* The promises, on a store with objects that are damaged, unreadable, misnamed or gone. */
#include <sys/stat.h>

#include "backend/ledger/write/suspicion.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define APP "/state/app"
#define API "/v1/states/app/-"
#define VERSION_1 "states/app/versions/0000000001.zst"
#define EVENT_1 "states/app/events/0000000001.zst"
#define EVENT_2 "states/app/events/0000000002.zst"

enum {
    HOUR_MS = 3600 * 1000,
    IN_THE_RECORD = 20,
    IN_THE_BODY = -10
};

/* As an archived object is, or one whose KMS key is disabled. */
static void make_unreadable(const struct site *site, const char *key)
{
    SCOPED_FREE char *path = site_path(site, key);

    site_remove(site, key);
    assert_int_equal(mkdir(path, 0700), 0);
}

static void move(const struct site *site, const char *from, const char *to)
{
    SCOPED_FREE char *from_path = site_path(site, from);
    SCOPED_FREE char *to_path = site_path(site, to);

    assert_int_equal(rename(from_path, to_path), 0);
}

static void empty_the_store(const struct site *site)
{
    move(site, "states", "elsewhere");
    site_remove(site, "tfledger.json");
}

static void repeat_of_a_damaged_head_is_not_acknowledged(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_lock(site, "LOCK", APP, "A"), 200);
    assert_int_equal(site_post(site, APP "?ID=A", 1, "a", "one"), 200);
    site_flip_bit(site, VERSION_1, IN_THE_BODY);
    assert_refused(site, site_post(site, APP "?ID=A", 1, "a", "one"), 500, "damaged");
    assert_int_equal(site_lock(site, "UNLOCK", APP, "A"), 200);
    site_restart(site);
    clock_sleep_ms(&site->time.clock, SUSPICION_MS); /* It is no overlapping first apply. */
    assert_refused(site, site_post(site, APP, 1, "a", "one"), 500, "damaged");
    assert_int_equal(site_call(site, "POST", API "/adopt", "{\"refusal\":1}"), 200);
    assert_state(site, APP, 2, "a", "one");
}

static void repeat_of_a_removed_head_is_not_acknowledged(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    site_remove(site, VERSION_1);
    assert_refused(site, site_post(site, APP, 1, "a", "one"), 503, "rewound");
    assert_state(site, API "/refusals/1/body", 1, "a", "one");
    empty_the_store(site);
    assert_refused(site, site_post(site, APP, 1, "a", "one"), 503, "unavailable");
    assert_member(site, "refusal", "(none)");
}

static void repeat_of_a_head_that_another_took_the_place_of_is_not_acknowledged(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    site_remove(site, VERSION_1);
    move(site, "locks/witnesses", "lost");
    site_switch(site);
    assert_int_equal(site_post(site, APP, 1, "b", "other"), 200);
    site_switch(site);
    assert_refused(site, site_post(site, APP, 1, "a", "one"), 503, "rewound");
    assert_state(site, API "/refusals/1/body", 1, "a", "one");
}

static void write_is_kept_when_the_head_has_vanished(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    site_remove(site, VERSION_1);
    site->time.now_ms += HOUR_MS;
    assert_refused(site, site_post(site, APP, 2, "a", "two"), 503, "rewound");
    assert_state(site, API "/refusals/1/body", 2, "a", "two");
}

static void write_is_kept_when_only_the_head_is_unreadable(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    make_unreadable(site, VERSION_1);
    site_restart(site);
    assert_refused(site, site_post(site, APP, 2, "a", "two"), 503, "unavailable");
    assert_state(site, API "/refusals/1/body", 2, "a", "two");
}

static void unreadable_event_does_not_stop_a_write_from_being_kept(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 5, "a", "five"), 200);
    assert_int_equal(site_post(site, APP, 1, "a", "one"), 409);
    assert_int_equal(site_post(site, APP, 2, "a", "two"), 409);
    make_unreadable(site, EVENT_1);
    assert_refused(site, site_post(site, APP, 1, "a", "one"), 409, "stale_serial");
    assert_state(site, API "/refusals/3/body", 1, "a", "one");
    site_restart(site);
    assert_refused(site, site_post(site, APP, 4, "a", "four"), 409, "stale_serial");
    assert_state(site, API "/refusals/4/body", 4, "a", "four");
}

static void damaged_refusal_is_not_passed_over_by_why(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 5, "a", "five"), 200);
    assert_int_equal(site_post(site, APP, 1, "a", "one"), 409);
    site_flip_bit(site, EVENT_1, IN_THE_RECORD);
    site_restart(site);
    assert_refused(site, site_call(site, "GET", API "/why", NULL), 500, "damaged");
    assert_int_equal(site_post(site, APP, 2, "a", "two"), 409);
    assert_reads(site, API "/why", "id", "2");

    site_flip_bit(site, EVENT_1, IN_THE_RECORD);
    site_flip_bit(site, EVENT_2, IN_THE_RECORD);
    site_restart(site);
    assert_refused(site, site_call(site, "GET", API "/why", NULL), 500, "damaged");
    assert_contains(site_member(site, "message").text, "event 2 of app");
}

static void emptied_store_is_an_outage_to_a_node_that_is_behind(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 5, "a", "five"), 200);
    assert_int_equal(site_post(site, APP, 1, "a", "one"), 409);
    site_switch(site);
    assert_int_equal(site_post(site, APP, 6, "a", "six"), 200);
    assert_int_equal(site_post(site, APP, 2, "a", "two"), 409);
    site_switch(site);
    empty_the_store(site);
    assert_refused(site, site_call(site, "GET", APP "?version=2", NULL), 503, "unavailable");
    assert_refused(site, site_call(site, "GET", API "/versions/2", NULL), 503, "unavailable");
    assert_refused(site, site_call(site, "GET", API "/refusals/2", NULL), 503, "unavailable");
}

static void emptied_store_is_an_outage_to_an_idle_node(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    empty_the_store(site);
    site->time.now_ms += HOUR_MS;
    assert_refused(site, site_call(site, "GET", APP, NULL), 503, "unavailable");
}

static void misnamed_object_does_not_make_a_change_endless(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "one"), 200);
    assert_int_equal(site_post(site, APP, 2, "a", "two"), 200);
    move(site, "states/app/versions/0000000002.zst", "states/app/versions/0000005000.zst");
    site_restart(site);
    assert_refused(site, site_call(site, "POST", API "/rollback", "{\"version\":1}"), 500,
                   "damaged");
    assert_contains(site_member(site, "message").text, "tfledger verify app");
    assert_reads(site, "/v1/locks", "locks.#", "0");
}

/* The lock service may come back from an old snapshot. */
static void write_past_the_witness(struct site *site, int first, int witnessed, int last)
{
    for (int serial = first; serial <= last; serial++) {
        assert_int_equal(site_post(site, APP, serial, "L", "mark"), 200);
        if (serial == witnessed) {
            move(site, "locks/witnesses", "locks/outdated");
        }
    }
    move(site, "locks/witnesses", "locks/current");
    move(site, "locks/outdated", "locks/witnesses");
}

static void unreadable_version_at_an_outdated_witness_does_not_hide_the_head(void **state)
{
    struct site *site = *state;

    write_past_the_witness(site, 1, 2, 4);
    make_unreadable(site, "states/app/versions/0000000002.zst");
    site_restart(site);
    assert_state(site, APP, 4, "L", "mark");
}

static void missing_version_after_an_outdated_witness_does_not_hide_the_head(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "L", "mark"), 200);
    site_switch(site);
    write_past_the_witness(site, 2, 7, 12);
    site_remove(site, "states/app/versions/0000000008.zst");
    site->time.now_ms += 2000;
    site_switch(site);
    assert_state(site, APP, 12, "L", "mark");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(repeat_of_a_damaged_head_is_not_acknowledged),
        site_test(repeat_of_a_removed_head_is_not_acknowledged),
        site_test(repeat_of_a_head_that_another_took_the_place_of_is_not_acknowledged),
        site_test(write_is_kept_when_the_head_has_vanished),
        site_test(write_is_kept_when_only_the_head_is_unreadable),
        site_test(unreadable_event_does_not_stop_a_write_from_being_kept),
        site_test(damaged_refusal_is_not_passed_over_by_why),
        site_test(emptied_store_is_an_outage_to_a_node_that_is_behind),
        site_test(emptied_store_is_an_outage_to_an_idle_node),
        site_test(misnamed_object_does_not_make_a_change_endless),
        site_test(unreadable_version_at_an_outdated_witness_does_not_hide_the_head),
        site_test(missing_version_after_an_outdated_witness_does_not_hide_the_head),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
