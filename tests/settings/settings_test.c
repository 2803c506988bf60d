#include "settings/settings.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

#define SECRET "hunter2hunter2"

struct fixture {
    char *dir;
    char *path;
    struct settings settings;
    struct error err;
};

static int setup(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    for (size_t i = 0; i < settings_count; i++) {
        unsetenv(setting_variable(&settings_table[i]).text);
    }
    fx->dir = scratch_new();
    fx->path = mem_printf("%s/test.ini", fx->dir);
    settings_init(&fx->settings);
    *state = fx;
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    settings_release(&fx->settings);
    free(fx->path);
    scratch_free(fx->dir);
    free(fx);
    return 0;
}

static const struct setting *named(const char *name)
{
    for (size_t i = 0; i < settings_count; i++) {
        if (text_equals(settings_table[i].name, name)) {
            return &settings_table[i];
        }
    }
    fail_msg("no setting %s", name);
    return NULL;
}

static enum status load_path(struct fixture *fx, const char *path)
{
    settings_release(&fx->settings);
    settings_init(&fx->settings);
    setenv("TFLEDGER_CONFIG", path, 1);
    return settings_load(&fx->settings, FOR_SERVER, &fx->err);
}

static enum status load(struct fixture *fx, struct span text)
{
    FILE *file = fopen(fx->path, "we");

    assert_non_null(file);
    assert_int_equal(fwrite(text.data, 1, text.len, file), text.len);
    assert_int_equal(fclose(file), 0);
    return load_path(fx, fx->path);
}

static void defaults_need_no_input(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(settings_load(&fx->settings, FOR_SERVER, &fx->err), ST_OK);
    assert_string_equal(fx->settings.listen.text, "127.0.0.1:8080");
    assert_null(fx->settings.store.text);
    assert_int_equal(fx->settings.wait.number, 30000);
    assert_int_equal(fx->settings.max_state_size.number, 512 << 20);
    assert_false(fx->settings.require_lock.on);
    assert_false(fx->settings.no_auth.on);
    assert_int_equal(offsetof(struct settings, config) +
                         settings_count * sizeof(struct setting_value),
                     sizeof(struct settings));
}

static void flag_beats_variable_beats_file(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(load(fx, SPAN("wait = 1s\nidle_timeout = 1s\nlock_expiry = 1s\n")), ST_OK);
    settings_release(&fx->settings);
    settings_init(&fx->settings);
    setenv("TFLEDGER_WAIT", "2s", 1);
    setenv("TFLEDGER_IDLE_TIMEOUT", "2s", 1);
    assert_int_equal(settings_set(&fx->settings, named("wait"), SOURCE_FLAG, "3s", &fx->err),
                     ST_OK);
    assert_int_equal(settings_load(&fx->settings, FOR_SERVER, &fx->err), ST_OK);
    assert_int_equal(fx->settings.wait.number, 3000);
    assert_int_equal(fx->settings.idle_timeout.number, 2000);
    assert_int_equal(fx->settings.lock_expiry.number, 1000);
}

static void empty_variable_is_unset_unless_it_names_the_store(void **state)
{
    struct fixture *fx = *state;

    setenv("TFLEDGER_ADMIN_TOKEN", "", 1);
    assert_int_equal(settings_load(&fx->settings, FOR_SERVER, &fx->err), ST_OK);
    assert_null(fx->settings.admin_token.text);
    setenv("TFLEDGER_STORE", "", 1);
    assert_int_equal(settings_load(&fx->settings, FOR_SERVER, &fx->err), ST_INVALID);
    assert_contains(fx->err.message, "TFLEDGER_STORE is empty");
}

static void bad_variable_stops_only_the_commands_that_take_it(void **state)
{
    struct fixture *fx = *state;

    setenv("TFLEDGER_REQUIRE_LOCK", "maybe", 1);
    assert_int_equal(settings_load(&fx->settings, FOR_CLIENT, &fx->err), ST_OK);
    assert_int_equal(settings_load(&fx->settings, FOR_SERVER, &fx->err), ST_INVALID);
    assert_string_equal(fx->err.message, "TFLEDGER_REQUIRE_LOCK must be on or off");
}

static void mistyped_variables_are_told_from_foreign_ones(void **state)
{
    (void)state;
    assert_ptr_equal(settings_mistyped_variable("TFLEDGER_REQUIRE_LOCKS"), named("require_lock"));
    assert_null(settings_mistyped_variable("TFLEDGER_REQUIRE_LOCK"));
    assert_null(settings_mistyped_variable("TFLEDGER_SERVICE_HOST"));
    assert_null(settings_mistyped_variable("TFLEDGER_PORT"));
    assert_null(settings_mistyped_variable("STORE"));
}

static void files_as_people_save_them_read_alike(void **state)
{
    static const char *const files[] = {
        "store = file:/a b\nrequire_lock = on\n",
        "store=file:/a b\nrequire_lock=ON",
        "\xEF\xBB\xBFstore = file:/a b\r\nrequire_lock = true\r\n",
        "\xEF\xBB\xBF# comment\rstore = file:/a b\rrequire_lock = yes\r",
        "store = file:/a b \t\n\n\n    require_lock\t=\ton\n",
        "store = \"file:/a b\"\nrequire_lock = 'on' # quoted\n",
        "; one\nstore = file:/a b  ; two\n  # three\nrequire_lock = on #four\n",
        "store: file:/a b\nrequire_lock: 1\n",
    };
    struct fixture *fx = *state;

    for (size_t i = 0; i < COUNT_OF(files); i++) {
        assert_int_equal(load(fx, span_of(files[i])), ST_OK);
        assert_string_equal(fx->settings.store.text, "file:/a b");
        assert_true(fx->settings.require_lock.on);
    }
}

static void values_are_never_cut(void **state)
{
    struct fixture *fx = *state;
    SCOPED_FREE char *token = mem_printf("%05000d", 7);
    SCOPED_FREE char *text = mem_printf("# %s no_auth = on\nadmin_token = %s\n"
                                        "redis_password = \" a ; 'b' # c \"\n"
                                        "redis_sentinel_password = a#b;c=d\\\n",
                                        token, token);

    assert_int_equal(load(fx, span_of(text)), ST_OK);
    assert_false(fx->settings.no_auth.on);
    assert_string_equal(fx->settings.admin_token.text, token);
    assert_string_equal(fx->settings.redis_password.text, " a ; 'b' # c ");
    assert_string_equal(fx->settings.redis_sentinel_password.text, "a#b;c=d\\");
}

static void mistakes_are_named_by_line_without_the_value(void **state)
{
    static const char *const cases[][2] = {
        {"\nrequire_lok = on", ":2: unknown setting \"require_lok\"; did you mean require_lock?"},
        {"require-lock = on", "did you mean require_lock?"},
        {"TFLEDGER_ADMIN_TOKEN=" SECRET, "did you mean admin_token?"},
        {"colour = " SECRET, ":1: unknown setting \"colour\";"},
        {"admin_token = x\n  " SECRET "==\n", ":2: unknown setting;"},
        {"admin_token = x\n  " SECRET "\nwait = x\n", ":2: expected `name = value`"},
        {"=" SECRET, ":1: expected `name = value`"},
        {"[server] no_auth = " SECRET, ":1: expected `name = value`"},
        {"[server\n", ":1: expected `name = value`"},
        {"[server]\nwait = 1s", ":1: unknown kind of section"},
        {"[]\nwait = 1s", ":1: unknown kind of section"},
        {"[rule a]\nwait = 1s", ":2: wait belongs to no section"},
        {"[rule]", ":1: write the heading as [rule NAME]"},
        {"[rule a b]", ":1: write the heading as [rule NAME]"},
        {"[rule a]\n[issuer a]\n[ rule  a ]", ":3: [rule a] is already on line 1"},
        {"\n[rule a]", ":2: [rule a]: needs a line `issuer = ...`"},
        {"[rule a]\nissuer = b\ngrant = c", ":1: [rule a]: needs a line `claim.NAME = ...`"},
        {"[rule a]\n" SECRET "=", ":2: unknown key in [rule a], which takes: issuer, claim.NAME"},
        {"[rule a]\nclaim. = b", ":2: unknown key in [rule a]"},
        {"[rule a]\nclaim.b = 1\nclaim.c = 1\nclaim.b = 1", ":4: claim.b is already set on line 2"},
        {"[rule a]\nissuer =", ":2: issuer is empty"},
        {"token = x\r\n\r\ntoken = " SECRET, ":3: token is already set on line 1"},
        {"create = on", ":1: create cannot be set in the file; use --create"},
        {"wait = 30", ":1: wait must be a duration"},
        {"wait = " SECRET, ":1: wait must be a duration"},
        {"max_state_size = 1.5GiB", "max_state_size must be a size"},
        {"max_connections = 1,024", "max_connections must be a whole number"},
        {"max_connections = 0", "max_connections must be above 0"},
        {"max_json_depth = 99999999999", "max_json_depth must be at most"},
        {"max_json_depth = 10001", "max_json_depth must be at most"},
        {"log_format = tex", "log_format must be text|json"},
        {"admin_token =", "admin_token is empty"},
        {"admin_token = \"\"", "admin_token is empty"},
        {"redis_password = " SECRET " # 1", "put the value in quotes"},
        {"redis_password = #" SECRET, "put the value in quotes"},
        {"store = file:/disk #2", "put the value in quotes"},
        {"redis_password = \"" SECRET, "must end with the quote"},
        {"redis_password = \"a\\\"" SECRET "\"", "must end with the quote"},
        {"redis_password = “" SECRET "”", "curly quotes"},
        {"redis_password =\u00A0" SECRET, ":1: the value holds a no-break"},
        {"", "is empty"},
        {" \r\n", "is empty"},
        {"store = file:/caf\xE9", "store must be UTF-8"},
    };
    struct fixture *fx = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(load(fx, span_of(cases[i][0])), ST_INVALID);
        assert_contains(fx->err.message, fx->path);
        assert_contains(fx->err.message, cases[i][1]);
        assert_null(strstr(fx->err.message, SECRET));
    }
}

static void unreadable_files_name_the_cause(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(load_path(fx, fx->path), ST_INVALID);
    assert_contains(fx->err.message, "does not exist");
    assert_int_equal(load_path(fx, fx->dir), ST_INVALID);
    assert_contains(fx->err.message, "Is a directory");
    assert_int_equal(load(fx, SPAN("\xFF\xFEw\0a")), ST_INVALID);
    assert_contains(fx->err.message, "UTF-16");
    assert_int_equal(load(fx, SPAN("\0w\0a")), ST_INVALID);
    assert_contains(fx->err.message, "UTF-16");
    assert_int_equal(load(fx, SPAN("wait = 1s\n\0require_lock = on\n")), ST_INVALID);
    assert_contains(fx->err.message, "not text");
    assert_int_equal(truncate(fx->path, 2 << 20), 0);
    assert_int_equal(load_path(fx, fx->path), ST_INVALID);
    assert_contains(fx->err.message, "larger than the limit of 1048576 bytes");
}

static void samples_load(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(load_path(fx, "config/tfledger.ini"), ST_OK);
    assert_false(fx->settings.require_lock.on);
    assert_int_equal(load_path(fx, "config/production.ini"), ST_OK);
    assert_true(fx->settings.require_lock.on);
}

static void sample_sets_every_setting_to_its_default_once_uncommented(void **state)
{
    struct fixture *fx = *state;
    SCOPED(buf) sample = {0};

    assert_int_equal(file_read("config/tfledger.ini", 1 << 20, &sample, &fx->err), ST_OK);
    for (char *at = strstr(sample.data, "\n#"); at != NULL; at = strstr(at + 1, "\n#")) {
        if (at[2] >= 'a' && at[2] <= 'z') {
            at[1] = ' ';
        }
    }
    assert_int_equal(load(fx, buf_span(&sample)), ST_OK);
    for (size_t i = 0; i < settings_count; i++) {
        const struct setting *setting = &settings_table[i];
        SCOPED_FREE char *line = mem_printf("\n %s = %s", setting->name,
                                            setting->fallback == NULL ? "" : setting->fallback);

        assert_contains(sample.data, setting->not_in_file ? setting->name : line);
    }
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(defaults_need_no_input),
        TEST(flag_beats_variable_beats_file),
        TEST(empty_variable_is_unset_unless_it_names_the_store),
        TEST(bad_variable_stops_only_the_commands_that_take_it),
        TEST(mistyped_variables_are_told_from_foreign_ones),
        TEST(files_as_people_save_them_read_alike),
        TEST(values_are_never_cut),
        TEST(mistakes_are_named_by_line_without_the_value),
        TEST(unreadable_files_name_the_cause),
        TEST(samples_load),
        TEST(sample_sets_every_setting_to_its_default_once_uncommented),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
