#include "cli/output/table.h"

#include "tests/support/unit.h"

static const struct column columns[] = {
    {"NAME", "name", .cell = cell_text},
    {"SIZE", "size", cell_size, .right = true},
    {"NOTE", "note", cell_text, .optional = true},
    {"TIME", "time", .cell = cell_time},
    {0},
};

static void assert_table(const char *rows_text, const char *expected)
{
    json_auto_t *rows = json_loads(rows_text, 0, NULL);
    SCOPED(buf) out = {0};

    table_add(&out, columns, rows);
    assert_string_equal(out.data, expected);
}

static void wide_and_combining_characters_stay_aligned(void **state)
{
    (void)state;
    assert_table("[{\"name\":\"本番環境\",\"size\":1536,\"time\":\"2026-01-31T09:30:00.250Z\"},"
                 "{\"name\":\"cafe\\u0301\",\"size\":7}]",
                 "NAME         SIZE  TIME\n"
                 "本番環境  1.5 KiB  2026-01-31 09:30:00 UTC\n"
                 "cafe\xCC\x81          7 B  -\n");
}

static void control_characters_are_escaped_before_they_are_measured(void **state)
{
    (void)state;
    assert_table("[{\"name\":\"a\",\"note\":\"\\u001b[2J\"}]", "NAME  SIZE  NOTE     TIME\n"
                                                               "a        -  \\x1b[2J  -\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(wide_and_combining_characters_stay_aligned),
        cmocka_unit_test(control_characters_are_escaped_before_they_are_measured),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
