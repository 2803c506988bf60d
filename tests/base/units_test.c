#include "base/units.h"

#include "tests/support/unit.h"

#define NEW_YEAR_MS INT64_C(1767225600000)

typedef bool parser(const char *text, int64_t *value);

static int64_t parsed(parser *parse, const char *text)
{
    int64_t value = -1;

    if (!parse(text, &value)) {
        fail_msg("\"%s\" is refused", text);
    }
    return value;
}

static void expect_refused(parser *parse, const char *const *texts)
{
    for (int64_t value = -1; *texts != NULL; texts++) {
        if (parse(*texts, &value) || value != -1) {
            fail_msg("\"%s\" is taken", *texts);
        }
    }
}

static void times_are_rfc_3339(void **state)
{
    (void)state;
    assert_string_equal(units_time(NEW_YEAR_MS + 61005).text, "2026-01-01T00:01:01.005Z");
    assert_int_equal(parsed(units_parse_time, "2026-01-01T00:00:00Z"), NEW_YEAR_MS);
    assert_int_equal(parsed(units_parse_time, "2026-01-01T05:30:00.5+05:30"), NEW_YEAR_MS + 500);
    assert_int_equal(parsed(units_parse_time, "2025-12-31T16:00:00.123987654-08:00"),
                     NEW_YEAR_MS + 123);
}

static void lower_case_and_leap_seconds_are_rfc_3339_too(void **state)
{
    (void)state;
    assert_int_equal(parsed(units_parse_time, "2026-01-01t00:00:00z"), NEW_YEAR_MS);
    assert_int_equal(parsed(units_parse_time, "2025-12-31T23:59:60Z"), NEW_YEAR_MS);
}

static void mistyped_times_are_refused(void **state)
{
    const char *wrong[] = {"",
                           "2026-01-01",
                           "2026-01-01T00:00:00",
                           "2026-02-30T00:00:00Z",
                           "2026-13-01T00:00:00Z",
                           "2026-00-01T00:00:00Z",
                           "2026-01-00T00:00:00Z",
                           "2026-01-01T24:00:00Z",
                           "2026-01-01T00:00:00.Z",
                           "2026-01-01T00:00:00Zx",
                           "26-01-01T00:00:00Z",
                           "2026-1-1T0:0:0Z",
                           "2026-01-01T00:00:61Z",
                           "2026-01-01T00:00:00+99:00",
                           "2026-01-01T00:00:00+01:60",
                           NULL};

    (void)state;
    expect_refused(units_parse_time, wrong);
}

static void durations_show_two_units(void **state)
{
    (void)state;
    assert_string_equal(units_duration(0).text, "0s");
    assert_string_equal(units_duration(250).text, "250ms");
    assert_string_equal(units_duration(45900).text, "45s");
    assert_string_equal(units_duration(7530000).text, "2h5m");
    assert_string_equal(units_duration(259260000).text, "3d");
}

static void durations_need_a_unit(void **state)
{
    const char *wrong[] = {"", "30", "s", "-1s", "1.5s", "1w", "1h30", "99999999999999d", NULL};

    (void)state;
    assert_int_equal(parsed(units_parse_duration, "0"), 0);
    assert_int_equal(parsed(units_parse_duration, "250ms"), 250);
    assert_int_equal(parsed(units_parse_duration, "1d1h30m"), 91800000);
    expect_refused(units_parse_duration, wrong);
}

static void sizes_show_the_unit_they_round_to(void **state)
{
    (void)state;
    assert_string_equal(units_size(1023).text, "1023 B");
    assert_string_equal(units_size(1536).text, "1.5 KiB");
    assert_string_equal(units_size(20 << 20).text, "20.0 MiB");
    assert_string_equal(units_size((1 << 20) - 1).text, "1.0 MiB");
}

static void sizes_are_binary_or_decimal(void **state)
{
    const char *wrong[] = {"", "MiB", "-1", "1.5G", "1X", "1K1", "99999999999G", NULL};

    (void)state;
    assert_int_equal(parsed(units_parse_size, "17"), 17);
    assert_int_equal(parsed(units_parse_size, "512 MiB"), 512 << 20);
    assert_int_equal(parsed(units_parse_size, "64k"), 65536);
    assert_int_equal(parsed(units_parse_size, "2MB"), 2000000);
    expect_refused(units_parse_size, wrong);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_rfc_3339),
        cmocka_unit_test(lower_case_and_leap_seconds_are_rfc_3339_too),
        cmocka_unit_test(mistyped_times_are_refused),
        cmocka_unit_test(durations_show_two_units),
        cmocka_unit_test(durations_need_a_unit),
        cmocka_unit_test(sizes_show_the_unit_they_round_to),
        cmocka_unit_test(sizes_are_binary_or_decimal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
