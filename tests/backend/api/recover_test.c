/* The routes that find a version to go back to, and the guard for pipelines. */
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define S "/v1/states/app/-"

/* Version 1 at 2026-01-01 00:00, then an apply that writes 2, 3 and 4, an hour apart. */
static void write_history(struct site *site)
{
    assert_int_equal(site_post(site, "/state/app", 1, "a", "before"), 200);
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "L"), 200);
    for (int serial = 2; serial <= 4; serial++) {
        site->time.now_ms += 3600 * 1000 + 100;
        assert_int_equal(site_post(site, "/state/app?ID=L", serial, "a", "during"), 200);
    }
    assert_int_equal(site_lock(site, "UNLOCK", "/state/app", "L"), 200);
}

static void undo_takes_back_the_last_operation_whole(void **state)
{
    struct site *site = *state;

    write_history(site);
    assert_reads(site, S "/undo", "to.version", "1");
    assert_refused(site, site_call(site, "POST", S "/undo", "{\"expect\":3}"), 409, "head_moved");
    assert_int_equal(site_call(site, "POST", S "/undo", "{\"expect\":4}"), 200);
    assert_state(site, "/state/app", 5, "a", "before");
    assert_reads(site, S "/undo", "to.version", "4");
    assert_int_equal(site_call(site, "DELETE", "/state/app", NULL), 200);
    assert_int_equal(site_call(site, "POST", S "/undo", NULL), 200);
    assert_state(site, "/state/app", 6, "a", "before");
    assert_refused(site, site_call(site, "GET", S "/undo", NULL), 404, "no_version");
}

static void undo_gets_past_damage(void **state)
{
    struct site *site = *state;

    write_history(site);
    site_flip_bit(site, "states/app/versions/0000000003.zst", 20);
    site_restart(site);
    assert_reads(site, S "/undo", "to.version", "1");
    assert_member(site, "warning", "(none)");
    site_flip_bit(site, "states/app/versions/0000000004.zst", 20);
    site_restart(site);
    assert_reads(site, S "/undo", "to.version", "2");
    assert_contains(site_member(site, "warning").text, "damaged");
    assert_int_equal(site_call(site, "POST", S "/undo", NULL), 200);
    assert_member(site, "from_version", "2");
}

static void a_time_finds_the_version_that_was_current(void **state)
{
    static const char *const cases[][2] = {
        {"2026-01-01", "1"},
        {"2026-01-01T01:00:00Z", "1"},
        {"2026-01-01T01:00:00.100Z", "2"},
        {"2026-01-01%2001:00:00%20UTC", "2"},
        {"2026-01-01%2002:30", "3"},
        {"2026-01-01T02:30%2B01:00", "2"},
        {"90m%20ago", "2"},
        {"30m", "3"},
        {"2027-01-01", "4"},
    };
    struct site *site = *state;

    write_history(site);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FREE char *target = mem_printf(S "/at?time=%s", cases[i][0]);

        assert_reads(site, target, "to.version", cases[i][1]);
    }
    assert_member(site, "at", "2027-01-01T00:00:00.000Z");
    assert_refused(site, site_call(site, "GET", S "/at?time=2025-12-31", NULL), 404, "no_version");
    assert_refused(site, site_call(site, "GET", S "/at?time=2026-02-30", NULL), 400, "bad_request");
    assert_refused(site, site_call(site, "GET", S "/at", NULL), 400, "bad_request");
}

static void import_at(struct site *site, const char *source, int head, const char *day)
{
    SCOPED_FREE char *target =
        mem_printf(S "/import?force=true&source=%s&id=%d&expect=%d&time=%sT00:00:00Z", source, head,
                   head, day);

    assert_int_equal(site_post(site, target, head, "a", "imported"), 200);
}

static void an_import_over_a_history_was_not_current_before_it_came(void **state)
{
    struct site *site = *state;

    write_history(site);
    site->time.now_ms += 3600 * 1000;
    for (int head = 4; head < 10; head++) {
        import_at(site, "s", head, "2001-01-01");
    }
    assert_reads(site, S "/at?time=2026-01-01%2002:30", "to.version", "3");
    assert_reads(site, S "/at?time=2026-01-01%2003:30", "to.version", "4");
    assert_reads(site, S "/at?time=2026-01-02", "to.version", "10");
    assert_refused(site, site_call(site, "GET", S "/at?time=2002-01-01", NULL), 404, "no_version");
}

static void imported_times_need_not_be_in_order(void **state)
{
    static const char *const days[] = {"2001-01-01", "2009-01-01", "2009-01-01", "2003-01-01",
                                       "2010-01-01"};
    struct site *site = *state;

    for (int head = 0; head < 5; head++) {
        import_at(site, "s", head, days[head]);
    }
    site->time.now_ms += 48 * 3600 * 1000;
    import_at(site, "s", 5, "2026-01-02");
    import_at(site, "another", 6, "2000-01-01");
    assert_reads(site, S "/at?time=2002-01-01", "to.version", "1");
    assert_reads(site, S "/at?time=2004-01-01", "to.version", "4");
    assert_reads(site, S "/at?time=2026-01-01%2012:00", "to.version", "5");
    assert_reads(site, S "/at?time=2026-01-02%2012:00", "to.version", "6");
    assert_refused(site, site_call(site, "GET", S "/at?time=2000-06-01", NULL), 404, "no_version");
}

static void check_passes_only_on_what_it_knows(void **state)
{
    struct site *site = *state;

    assert_reads(site, S "/check", "failures.0.check", "no_state");
    write_history(site);
    assert_reads(site, S "/check?lineage=a&serial=4&unlocked=true", "ok", "true");
    assert_int_equal(site_lock(site, "LOCK", "/state/app", "M"), 200);
    assert_reads(site, S "/check", "ok", "true");
    assert_reads(site, S "/check?lineage=&serial=0&unlocked=true", "ok", "false");
    assert_member(site, "failures.#", "3");
    assert_refused(site, site_call(site, "GET", S "/check?unlocked=1", NULL), 400, "bad_request");
    site->faults.down[FAULTY_LOCKS] = true;
    assert_refused(site, site_call(site, "GET", S "/check", NULL), 503, "unavailable");
    site->faults.down[FAULTY_LOCKS] = false;
    site_flip_bit(site, "states/app/versions/0000000004.zst", -10);
    site_restart(site);
    assert_reads(site, S "/check", "failures.0.check", "damaged");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(undo_takes_back_the_last_operation_whole),
        site_test(undo_gets_past_damage),
        site_test(a_time_finds_the_version_that_was_current),
        site_test(an_import_over_a_history_was_not_current_before_it_came),
        site_test(imported_times_need_not_be_in_order),
        site_test(check_passes_only_on_what_it_knows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
