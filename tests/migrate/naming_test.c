#include "migrate/naming.h"

#include "base/file.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

/* Gives "FROM>TO" of the file's one rule, or the message. To free. */
static char *read_map(const char *text)
{
    char *folder = scratch_new();
    SCOPED_FREE char *path = mem_printf("%s/map", folder);
    SCOPED(naming) naming = {0};
    struct error err;

    assert_int_equal(file_create(path, folder, span_of(text), &err), ST_OK);
    enum status status = naming_add_file(&naming, path, &err);
    scratch_free(folder);
    return status == ST_OK ? mem_printf("%s>%s", naming.rules[0].from, naming.rules[0].to)
                           : mem_strdup(err.message);
}

static void comments_and_quotes_are_no_part_of_a_name(void **state)
{
    static const char *const cases[][2] = {
        {"app=prod/app # the shop", "app>prod/app"},
        {"app=prod/app\t; was a=b", "app>prod/app"},
        {"app=- # not needed", "app>-"},
        {"app=\"prod/app\"", "app>prod/app"},
        {"\xef\xbb\xbf# moves\r\n\r\n 'a = b' = 'c=d #2' # odd \r\n", "a = b>c=d #2"},
        {"s3://b/env=prod/x.tfstate=caf\xc3\xa9", "s3://b/env=prod/x.tfstate>caf\xc3\xa9"},
        {"old/= # to the top", "old/>"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FREE char *rule = read_map(cases[i][0]);

        assert_string_equal(rule, cases[i][1]);
    }
}

static void a_doubtful_line_is_named(void **state)
{
    static const char *const lines[] = {
        "app=prod/app,",  "app=prod/app# x", "app=prod/app // x", "app=\"prod/app",
        "\"app=prod\"",   "app= # later",    "app prod/app",      "app=“prod”",
        "app=prod\u00a0", "app=\u2013",      "app=caf\xe9",       "app # =x",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        SCOPED_FREE char *text = mem_printf("a=b\r\r\n%s\n", lines[i]);
        SCOPED_FREE char *message = read_map(text);

        assert_contains(message, "map, line 2: ");
    }
}

static void an_empty_file_is_refused(void **state)
{
    SCOPED_FREE char *message = read_map(" \r\n");

    (void)state;
    assert_contains(message, "map is empty");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(comments_and_quotes_are_no_part_of_a_name),
        cmocka_unit_test(a_doubtful_line_is_named),
        cmocka_unit_test(an_empty_file_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
