/* Settings that a migration brings, and what a rerun does to them. */
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define APP "/v1/states/acme/app/-/workspace"
#define VARIABLE(key, value) "{\"key\":\"" key "\",\"value\":\"" value "\"}"
#define SENSITIVE(key) "{\"key\":\"" key "\",\"sensitive\":true}"
#define FIRST                                                                                      \
    "\"tags\":[\"web\"],\"project\":\"shop\",\"working_directory\":\"envs\",\"variables\":"        \
    "[" VARIABLE("a", "1") "," VARIABLE("b", "1") "," VARIABLE("c", "1") "," SENSITIVE("pw") "]"

static unsigned offer_from(struct site *site, const char *source, const char *members)
{
    SCOPED_FREE char *body = mem_printf("{\"source\":\"%s\",\"settings\":{%s}}", source, members);

    return site_call(site, "POST", APP "/import", body);
}

static void offer(struct site *site, const char *members)
{
    assert_int_equal(offer_from(site, "old", members), 200);
}

static void assert_list(const struct site *site, const char *key, const char *expected)
{
    const json_t *list = json_object_get(site->json, key);
    SCOPED(buf) found = {0};

    for (size_t i = 0; i < json_array_size(list); i++) {
        buf_printf(&found, "%s%s", i > 0 ? " " : "", json_string_value(json_array_get(list, i)));
    }
    assert_string_equal(buf_text(&found), expected);
}

static void a_second_run_records_nothing(void **state)
{
    struct site *site = *state;

    offer(site, FIRST);
    assert_member(site, "created", "true");
    assert_list(site, "changed",
                "tags project working_directory terraform.a terraform.b terraform.c");
    site_switch(site);
    offer(site, FIRST);
    assert_list(site, "changed", "");
    assert_list(site, "kept", "");
    assert_list(site, "missing", "terraform.pw");
    assert_reads(site, "/v1/audit", "entries.#", "1");
    assert_member(site, "entries.0.source", "old");
}

static void the_source_changes_only_what_was_not_changed_here(void **state)
{
    struct site *site = *state;

    offer(site, FIRST);
    assert_int_equal(
        site_call(site, "POST", APP,
                  "{\"project\":null,\"variables\":[" VARIABLE("pw", "mine") "," VARIABLE(
                      "a", "mine") ",{\"key\":\"b\",\"remove\":true}]}"),
        200);
    site_restart(site);
    offer(site, "\"tags\":[\"eu\"],\"project\":\"shop\",\"working_directory\":\"\",\"variables\":"
                "[" VARIABLE("a", "2") "," VARIABLE("b", "2") "," SENSITIVE("pw") "]");
    assert_list(site, "changed", "tags working_directory terraform.c");
    assert_list(site, "kept", "project terraform.a terraform.b");
    assert_list(site, "missing", "");
    assert_reads(site, APP, "tags.0", "eu");
    assert_member(site, "project", "");
    assert_member(site, "variables.#", "2");
    assert_member(site, "variables.0.value", "mine");
}

static void variables_that_were_all_cleared_stay_so(void **state)
{
    struct site *site = *state;

    offer(site, FIRST);
    assert_int_equal(site_call(site, "POST", APP, "{\"variables\":null}"), 200);
    offer(site, FIRST);
    assert_list(site, "kept", "terraform.a terraform.b terraform.c");
    assert_reads(site, APP, "variables.#", "0");
}

static void what_was_here_before_or_came_from_elsewhere_stays(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_call(site, "POST", APP, "{\"tags\":[\"mine\"]}"), 200);
    offer(site, FIRST);
    assert_list(site, "kept", "tags");
    assert_int_equal(offer_from(site, "other", "\"project\":\"x\",\"variables\":[]"), 200);
    assert_list(site, "kept", "project");
    assert_list(site, "changed", "");
}

static void a_value_that_turned_sensitive_goes_and_one_not_offered_stays(void **state)
{
    struct site *site = *state;

    offer(site, FIRST);
    offer(site, "\"tags\":[\"web\"]");
    assert_list(site, "changed", "");
    offer(site, "\"variables\":[" SENSITIVE("a") "," VARIABLE("b", "1") "," VARIABLE("c", "1") "]");
    assert_list(site, "changed", "terraform.a");
    assert_list(site, "missing", "terraform.a");
}

static void one_bad_setting_does_not_stop_the_rest(void **state)
{
    struct site *site = *state;
    SCOPED_FREE char *members = mem_printf(
        "\"working_directory\":\"../"
        "up\",\"mode\":\"remote\",\"project\":\"shop\",\"variables\":[" VARIABLE(
            "a b", "1") "," VARIABLE("big",
                                     "%0300000d") "," VARIABLE("over",
                                                               "%0300000d") "," VARIABLE("small",
                                                                                         "1") "]",
        0, 0);

    offer(site, members);
    assert_list(site, "changed", "project terraform.big terraform.small");
    assert_member(site, "refused.#", "4");
    assert_contains(site_member(site, "refused.1").text, "--runs");
    assert_contains(site_member(site, "refused.2").text, "terraform.a b: its key must be");
    assert_contains(site_member(site, "refused.3").text, "terraform.over: a workspace holds");
}

static void runs_get_to_read_only_what_the_caller_may(void **state)
{
    struct site *site = *state;
    struct site_text token = site_token_new(site, "team", "admin:acme/*", NULL);

    assert_int_equal(site_call_as(site, token.text, "POST", APP "/import",
                                  "{\"source\":\"old\",\"settings\":{\"reads\":[\"*\"]}}"),
                     200);
    assert_contains(site_member(site, "refused.0").text, "you may not read");
    assert_reads(site, APP, "reads.#", "0");
}

static void a_malformed_offer_changes_nothing(void **state)
{
    struct site *site = *state;

    assert_int_equal(offer_from(site, "", FIRST), 400);
    assert_int_equal(offer_from(site, "old", "\"add_tags\":[\"a\"]"), 400);
    assert_int_equal(offer_from(site, "old", "\"variables\":null"), 400);
    assert_int_equal(site_call(site, "POST", APP "/import", "{\"source\":\"old\"}"), 400);
    assert_reads(site, "/v1/workspaces", "workspaces.#", "0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(a_second_run_records_nothing),
        site_test(the_source_changes_only_what_was_not_changed_here),
        site_test(variables_that_were_all_cleared_stay_so),
        site_test(what_was_here_before_or_came_from_elsewhere_stays),
        site_test(a_value_that_turned_sensitive_goes_and_one_not_offered_stays),
        site_test(one_bad_setting_does_not_stop_the_rest),
        site_test(runs_get_to_read_only_what_the_caller_may),
        site_test(a_malformed_offer_changes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
