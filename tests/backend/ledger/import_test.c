#include "tests/support/site.h"
#include "tests/support/unit.h"

#define S "/v1/states/app/-"
#define IMPORT S "/import?source=s3://old/app&"

static void an_import_keeps_bytes_order_and_time(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site,
                               IMPORT "id=a&expect=0&more=true&actor=ci&time=2020-02-03T04:05:06Z",
                               9, "ours", "one"),
                     200);
    assert_int_equal(site_post(site, IMPORT "id=b&expect=1", 2, "foreign", "two"), 200);
    assert_state(site, "/state/app", 2, "foreign", "two");
    assert_state(site, "/state/app?version=1", 9, "ours", "one");
    assert_reads(site, S "/versions/1", "original_time", "2020-02-03T04:05:06.000Z");
    assert_member(site, "kind", "import");
    assert_member(site, "origin.source", "s3://old/app");
    assert_member(site, "origin.id", "a");
    assert_member(site, "origin.actor", "ci");
    assert_string_equal(site_member(site, "imported_at").text, site_member(site, "time").text);
    assert_reads(site, S "/versions?since=2025-01-01", "versions.#", "2");
    assert_reads(site, S "/versions?until=2025-01-01", "versions.#", "0");

    assert_int_equal(site_call(site, "POST", S "/rollback", "{\"version\":1}"), 200);
    assert_state(site, "/state/app", 10, "ours", "one");
    assert_reads(site, "/v1/verify?journal=states/app/versions", "findings.#", "0");
}

static void assert_half_imported(struct site *site)
{
    for (int node = 0; node < 2; node++) {
        site_switch(site);
        assert_refused(site, site_call(site, "GET", "/state/app", NULL), 503, "importing");
        assert_refused(site, site_call(site, "GET", "/outputs/app", NULL), 503, "importing");
        assert_refused(site, site_lock(site, "LOCK", "/state/app", "A"), 503, "importing");
        assert_reads(site, "/v1/locks", "locks.#", "0");
        assert_reads(site, "/v1/states", "states.0.importing", "true");
    }
}

static void a_half_imported_state_is_never_current(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, IMPORT "id=a&expect=0", 1, "l", "one"), 200);
    assert_state(site, "/state/app", 1, "l", "one");
    site_switch(site);
    assert_int_equal(site_post(site, IMPORT "id=b&expect=1&more=true", 2, "l", "two"), 200);
    assert_half_imported(site);
    site_restart(site);
    assert_half_imported(site);

    assert_refused(site,
                   site_call(site, "POST", S "/restore", "{\"version\":1,\"address\":\"a.b\"}"),
                   503, "importing");
    assert_refused(site, site_post(site, "/state/app", 3, "l", "kept"), 503, "importing");
    assert_state(site, S "/refusals/1/body", 3, "l", "kept");

    assert_int_equal(site_post(site, IMPORT "id=c&expect=2", 5, "l", "five"), 200);
    assert_int_equal(site_post(site, "/state/app", 6, "l", "six"), 200);
}

static void a_delete_marker_midway_is_not_no_state(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, IMPORT "id=a&expect=0&more=true", 4, "l", "one"), 200);
    assert_int_equal(site_call(site, "DELETE", IMPORT "id=b&expect=1&more=true", NULL), 200);
    assert_member(site, "kind", "delete");
    assert_half_imported(site);

    assert_int_equal(site_call(site, "DELETE", "/state/app", NULL), 200);
    assert_refused(site, site_call(site, "GET", "/state/app", NULL), 404, "no_state");
    assert_int_equal(site_call(site, "POST", S "/rollback", "{\"version\":1}"), 200);
    assert_state(site, "/state/app", 5, "l", "one");
}

static void a_rollback_ends_an_import_whose_source_is_gone(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, IMPORT "id=a&expect=0&more=true", 4, "l", "one"), 200);
    assert_int_equal(site_call(site, "POST", S "/hold", "{\"reason\":\"moving\"}"), 200);
    assert_int_equal(site_call(site, "POST", S "/rollback", "{\"version\":1}"), 200);
    assert_state(site, "/state/app", 5, "l", "one");
    assert_refused(site, site_post(site, IMPORT "id=b&expect=2", 6, "l", "two"), 409,
                   "state_exists");
}

static void only_force_replaces_and_it_is_recorded(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, "/state/app", 1, "l", "here"), 200);
    assert_refused(site, site_post(site, IMPORT "id=a&expect=1", 2, "l", "new"), 409,
                   "state_exists");
    assert_refused(site, site_call(site, "DELETE", IMPORT "id=a&expect=1", NULL), 409,
                   "state_exists");
    assert_int_equal(site_post(site, IMPORT "id=a&expect=1&force=true", 2, "l", "new"), 200);
    assert_member(site, "forced", "true");
    assert_refused(site, site_post(site, S "/import?source=other&id=a&expect=2", 3, "l", "x"), 409,
                   "state_exists");
    assert_refused(site, site_post(site, IMPORT "id=a&expect=1&force=true", 2, "l", "new"), 409,
                   "head_moved");
}

static void a_client_that_holds_the_state_keeps_an_import_out(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_lock(site, "LOCK", "/state/app", "A"), 200);
    assert_refused(site, site_post(site, IMPORT "id=a&expect=0&force=true", 1, "l", "x"), 423,
                   "locked");
}

static void a_wrong_origin_or_switch_is_refused(void **state)
{
    static const char *const targets[] = {
        IMPORT "id=a",
        IMPORT "expect=0",
        IMPORT "id=a&expect=0&more=1",
        IMPORT "id=a&expect=0&time=yesterday",
        S "/import?id=a&expect=0",
        S "/import?id=a&expect=0&source=https://me:hunter2@example.com/state",
        S "/import?id=a&expect=0&source=https://example.com/state%3Ftoken=hunter2",
    };
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        assert_refused(site, site_post(site, targets[i], 1, "l", "x"), 400, "bad_request");
        assert_null(strstr(buf_text(&site->answer.body), "hunter2"));
    }
    assert_int_equal(site_call(site, "GET", "/state/app", NULL), 404);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(an_import_keeps_bytes_order_and_time),
        site_test(a_half_imported_state_is_never_current),
        site_test(a_delete_marker_midway_is_not_no_state),
        site_test(a_rollback_ends_an_import_whose_source_is_gone),
        site_test(only_force_replaces_and_it_is_recorded),
        site_test(a_client_that_holds_the_state_keeps_an_import_out),
        site_test(a_wrong_origin_or_switch_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
