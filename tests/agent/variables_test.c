#include "agent/variables.h"

#include <fcntl.h>
#include <unistd.h>

#include "backend/tfstate/secret.h"
#include "base/file.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

static json_t *variable(const char *category, const char *key, const char *value, const char *flag)
{
    json_t *one = json_pack("{ss ss ss}", "category", category, "key", key, "value", value);

    if (flag != NULL) {
        doc_set_flag(one, flag, true);
    }
    return one;
}

static void assert_file(const char *path, const char *expected)
{
    SCOPED(buf) got = {0};
    struct error err;

    assert_int_equal(file_read(path, 999, &got, &err), ST_OK);
    assert_string_equal(buf_text(&got), expected);
}

static void the_last_value_of_each_gets_a_file(void **state)
{
    json_auto_t *variables = json_pack("[oooo]", variable("terraform", "list", "first", NULL),
                                       variable("terraform", "my-text", "${a} \"b\"\n", NULL),
                                       variable("terraform", "list", "[1, 2]", "hcl"),
                                       variable("env", "list", "other", NULL));
    char *top = scratch_new();
    SCOPED(strings) files = {0};
    struct error err;

    (void)state;
    assert_int_equal(chdir(top), 0);
    assert_int_equal(variables_write(variables, AT_FDCWD, &files, &err), ST_OK);
    assert_int_equal(files.count, 2);
    assert_file(files.items[0], "list = [1, 2]\n");
    assert_string_equal(files.items[1], "my-text.tfvars.json");
    assert_file(files.items[1], "{\"my-text\":\"${a} \\\"b\\\"\\n\"}");
    scratch_free(top);
}

static void a_key_that_is_no_name_is_refused_without_its_value(void **state)
{
    static const char *const keys[] = {"", "../x", "a = 1\nb", "1a", "-a", "A;B"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_auto_t *variables = json_pack("[oo]", variable("terraform", keys[i], "hush", NULL),
                                           variable("env", keys[i], "hush", NULL));
        SCOPED(strings) out = {0};
        struct error err;

        assert_int_equal(variables_write(variables, -1, &out, &err), ST_INVALID);
        assert_int_equal(variables_add_environment(variables, &out, &out, &err), ST_INVALID);
        assert_contains(err.message, "cannot name a variable");
        assert_null(strstr(err.message, "hush"));
    }
}

static void variables_that_the_run_depends_on_are_ignored(void **state)
{
    static const char *const keys[] = {
        "TF_CLI_ARGS_plan",          "TF_TOKEN_example_com", "HOME",
        "TF_CLI_CONFIG_FILE",        "TF_CLOUD_HOSTNAME",    "TF_DATA_DIR",
        "TF_TOKEN_TFLEDGER_INVALID", "TF_CLI_ARGS"};
    json_auto_t *variables = json_array();
    SCOPED(strings) environment = {0};
    SCOPED(strings) ignored = {0};
    struct error err;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_array_append_new(variables, variable("env", keys[i], "x=y", NULL));
    }
    assert_int_equal(variables_add_environment(variables, &environment, &ignored, &err), ST_OK);
    assert_int_equal(environment.count, 2);
    assert_string_equal(environment.items[0], "TF_CLI_ARGS_plan=x=y");
    assert_int_equal(ignored.count, COUNT_OF(keys) - 2);
}

static void assert_masked(json_t *variables, const char *text, const char *expected)
{
    json_auto_t *holder = json_pack("{sO}", "variables", variables);
    json_auto_t *later = json_pack("{so}", "former_secrets", secrets_former(holder, NULL));
    const json_t *holders[] = {holder, later};

    for (size_t i = 0; i < COUNT_OF(holders); i++) {
        SCOPED(secrets) secrets = {.is_for_log = true};
        SCOPED(buf) out = {0};

        secrets_add_variables(&secrets, holders[i]);
        secrets_add_masked(&secrets, span_of(text), &out);
        assert_string_equal(buf_text(&out), expected);
    }
}

static void a_long_value_is_masked_to_its_ends(void **state)
{
    SCOPED(buf) value = {0};

    (void)state;
    for (int i = 0; i < 300; i++) {
        buf_printf(&value, "%d.", i);
    }
    json_auto_t *variables = json_pack("[o]", variable("env", "A", value.data, "sensitive"));
    SCOPED_FREE char *text = mem_printf("<%s>\\", value.data);
    assert_masked(variables, text, "<***>\\");
}

static void sensitive_values_are_masked_also_after_their_removal(void **state)
{
    const char *text = "a hunthunter2 hunter2-long \"pa\\\"ssword\" | line two; public on hunt";
    json_auto_t *variables =
        json_pack("[oooooo]", variable("env", "A", "hunter2", "sensitive"),
                  variable("env", "B", "hunter2-long", "sensitive"),
                  variable("terraform", "c", "pa\"ssword", "sensitive"),
                  variable("terraform", "d", "line one\r\n  line two\n", "sensitive"),
                  variable("env", "E", "on", "sensitive"), variable("env", "F", "public", NULL));

    (void)state;
    assert_masked(variables, text, "a hunt*** *** \"***\" | ***; public on hunt");
}

static void the_strings_in_sensitive_hcl_are_masked(void **state)
{
    json_t *map = variable(
        "terraform", "m",
        "{ \"username\" = \"on\", a = \"first\\\"one\", b = [\"second\\nanother\"] }", "sensitive");
    json_auto_t *variables = json_pack("[o]", map);

    (void)state;
    doc_set_flag(map, "hcl", true);
    assert_masked(variables, "username on first\"one \"first\\\"one\" another second",
                  "username on *** \"***\" *** ***");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_value_of_each_gets_a_file),
        cmocka_unit_test(a_key_that_is_no_name_is_refused_without_its_value),
        cmocka_unit_test(variables_that_the_run_depends_on_are_ignored),
        cmocka_unit_test(sensitive_values_are_masked_also_after_their_removal),
        cmocka_unit_test(a_long_value_is_masked_to_its_ends),
        cmocka_unit_test(the_strings_in_sensitive_hcl_are_masked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
