#include <string.h>

#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define APP "/v1/states/acme/app/-/workspace"
#define SECRET "hunter2-hunter2"

static unsigned change(struct site *site, const char *body)
{
    return site_call(site, "POST", APP, body);
}

static bool answer_has(const struct site *site, const char *text)
{
    return strstr(buf_text(&site->answer.body), text) != NULL;
}

static void a_change_makes_the_workspace_and_leaves_the_rest(void **state)
{
    struct site *site = *state;

    assert_refused(site, site_call(site, "GET", APP, NULL), 404, "no_workspace");
    assert_int_equal(change(site, "{\"project\":\"web\",\"tags\":[\"a\"],\"reason\":\"new\"}"),
                     200);
    assert_member(site, "created", "true");
    assert_int_equal(change(site, "{\"binary\":\"tofu\",\"tags\":[]}"), 200);
    assert_member(site, "created", "false");

    site_switch(site);
    assert_reads(site, APP, "name", "acme/app");
    assert_member(site, "project", "web");
    assert_member(site, "binary", "tofu");
    assert_member(site, "tags.#", "0");
    assert_member(site, "mode", "local");
}

static void a_wrong_change_changes_nothing(void **state)
{
    struct site *site = *state;

    assert_int_equal(change(site, "{\"project\":\"web\",\"mood\":\"remote\"}"), 400);
    assert_int_equal(change(site, "{\"project\":\"web\",\"working_directory\":\"../up\"}"), 400);
    assert_int_equal(change(site, "{\"project\":\"web\",\"reason\":7}"), 400);
    assert_refused(site, site_call(site, "POST", "/v1/states/solo/-/workspace", "{}"), 400,
                   "bad_name");
    assert_reads(site, "/v1/workspaces", "workspaces.#", "0");
}

static void remote_mode_needs_runs(void **state)
{
    struct site *site = *state;

    assert_reads(site, "/v1/features", "runs", "false");
    assert_int_equal(change(site, "{\"mode\":\"remote\"}"), 400);
    assert_true(answer_has(site, "--runs"));

    site->run_limits.on = true;
    site_restart(site);
    assert_reads(site, "/v1/features", "runs", "true");
    assert_int_equal(change(site, "{\"mode\":\"remote\"}"), 200);
    assert_member(site, "mode", "remote");
    assert_member(site, "runs", "true");
}

static void values_take_the_role_read(void **state)
{
    struct site *site = *state;
    struct site_text auditor = site_token_new(site, "auditor", "audit:acme/*", NULL);
    struct site_text reader = site_token_new(site, "reader", "read:acme/*", NULL);

    assert_int_equal(change(site, "{\"variables\":[{\"key\":\"size\",\"value\":\"large\"}]}"), 200);
    assert_int_equal(site_call_as(site, reader.text, "GET", APP, NULL), 200);
    assert_member(site, "variables.0.value", "large");
    assert_int_equal(site_call_as(site, auditor.text, "GET", APP, NULL), 200);
    assert_member(site, "variables.0.key", "size");
    assert_false(answer_has(site, "large"));
}

static void a_sensitive_value_needs_encryption_and_is_never_shown(void **state)
{
    static const char *const views[] = {APP, "/v1/workspaces", "/v1/audit",
                                        "/api/v2/organizations/acme/workspaces/app"};
    static const char set[] =
        "{\"variables\":[{\"key\":\"pw\",\"sensitive\":true,\"value\":\"" SECRET "\"}]}";
    struct site *site = *state;

    assert_reads(site, "/v1/features", "encryption", "false");
    assert_int_equal(change(site, set), 400);
    assert_true(answer_has(site, "--key-file"));
    assert_false(answer_has(site, SECRET));

    site_add_key(site);
    assert_reads(site, "/v1/features", "encryption", "true");
    assert_int_equal(change(site, set), 200);
    assert_false(answer_has(site, SECRET));
    assert_int_equal(change(site, "{\"variables\":[{\"key\":\"pw\",\"sensitive\":false}]}"), 400);
    assert_int_equal(change(site, "{\"variables\":[{\"key\":\"pw\",\"remove\":true},"
                                  "{\"key\":\"pw\",\"sensitive\":false}]}"),
                     400);
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        assert_int_equal(site_call(site, "GET", views[i], NULL), 200);
        assert_false(answer_has(site, SECRET));
    }
    assert_int_equal(change(site, "{\"variables\":[{\"key\":\"pw\",\"value\":\"next\"}]}"), 200);
    assert_member(site, "variables.0.sensitive", "true");
    assert_member(site, "variables.0.value", "(none)");
}

static void damaged_values_leave_the_settings_readable(void **state)
{
    struct site *site = *state;

    assert_int_equal(change(site, "{\"variables\":[{\"key\":\"size\",\"value\":\"large\"}]}"), 200);
    site_flip_bit(site, "system/workspaces/0000000001.zst", -6);
    site_restart(site);
    assert_int_equal(change(site, "{\"project\":\"web\"}"), 200);
    assert_member(site, "project", "web");
    assert_member(site, "variables.0.value", "(none)");
    assert_true(answer_has(site, "read the variables of acme/app"));
}

static void the_list_has_what_the_caller_may_see(void **state)
{
    struct site *site = *state;
    struct site_text token = site_token_new(site, "team", "audit:acme/*", NULL);

    assert_int_equal(change(site, NULL), 200);
    assert_int_equal(site_post(site, "/state/acme/db", 1, "first", "a"), 200);
    assert_int_equal(site_post(site, "/state/acme/deep/down", 1, "first", "a"), 200);
    assert_int_equal(site_post(site, "/state/other/app", 1, "first", "a"), 200);

    assert_reads(site, "/v1/workspaces", "workspaces.#", "3");
    assert_reads(site, "/v1/workspaces?prefix=other/", "workspaces.0.name", "other/app");
    assert_reads(site, "/v1/workspaces?after=acme/app", "workspaces.0.name", "acme/db");
    assert_reads(site, "/v1/workspaces?registered=true", "workspaces.#", "1");
    assert_int_equal(site_call_as(site, token.text, "GET", "/v1/workspaces", NULL), 200);
    assert_member(site, "workspaces.#", "2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_change_makes_the_workspace_and_leaves_the_rest),
        site_test(a_wrong_change_changes_nothing),
        site_test(remote_mode_needs_runs),
        site_test(values_take_the_role_read),
        site_test(a_sensitive_value_needs_encryption_and_is_never_shown),
        site_test(damaged_values_leave_the_settings_readable),
        site_test(the_list_has_what_the_caller_may_see),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
