/* Finding a leaked secret, and purging it with the requests that the search gives. */
#include <string.h>

#include "backend/runs/leaks/finding.h"
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

#define SECRET "hunter2-leaked"

static unsigned ask(struct site *site, const char *pattern, const char *body)
{
    SCOPED_FREE char *target = mem_printf("/v1/matching/%s/-/containing", pattern);

    return site_call(site, "POST", target, body);
}

static json_t *find_in_pages(struct site *site, const char *pattern, int limit)
{
    json_auto_t *request =
        json_pack("{ss si}", "secret", "\xef\xbb\xbf" SECRET "\r\n", "limit", limit);
    json_t *leaks = json_array();

    do {
        SCOPED(buf) body = {0};

        doc_dump(request, &body);
        assert_int_equal(ask(site, pattern, body.data), 200);
        assert_null(strstr(site->answer.body.data, SECRET));

        const json_t *rows = json_object_get(site->json, "leaks");
        for (size_t i = 0; i < json_array_size(rows); i++) {
            leaks_add(leaks, leak_decode(json_array_get(rows, i)));
        }
        doc_copy_member(request, site->json, "next");
        json_object_set(request, "after", json_object_get(request, "next"));
        json_object_del(request, "next");
    } while (json_is_string(json_object_get(request, "after")));
    return leaks;
}

/* Pages of any size must give the same. */
static void assert_finds(struct site *site, const char *pattern, const char *expected)
{
    static const int limits[] = {500, 1, 3};

    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        json_auto_t *leaks = find_in_pages(site, pattern, limits[i]);
        SCOPED(buf) text = {0};

        for (size_t at = 0; at < json_array_size(leaks); at++) {
            struct leak leak = leak_decode(json_array_get(leaks, at));
            const char *why = leak.stays != NULL ? leak.stays : leak.unsearched;

            buf_printf(&text, "%s %s", leak.state, leak.label);
            if (leak.unsearched != NULL) {
                buf_printf(&text, " %d-%d", (int)leak.number, (int)leak.last);
            }
            buf_printf(&text, "%s%s; ", why != NULL ? " " : "", why != NULL ? why : "");
        }
        assert_string_equal(buf_text(&text), expected);
    }
}

static void purge_all(struct site *site)
{
    json_auto_t *leaks = find_in_pages(site, "*", 500);

    for (size_t i = 0; i < json_array_size(leaks); i++) {
        struct leak leak = leak_decode(json_array_get(leaks, i));
        SCOPED(buf) body = {0};

        if (leak.route != NULL) {
            SCOPED_FREE char *target = mem_printf("/v1/states/%s/-/%s", leak.state, leak.route);

            doc_dump(leak.body, &body);
            assert_int_equal(site_call(site, "POST", target, body.data), 200);
        }
    }
}

static void write_versions(struct site *site, const char *target, const char *holds)
{
    for (int i = 0; holds[i] != '\0'; i++) {
        assert_int_equal(site_post(site, target, i + 1, "L", holds[i] == 'x' ? SECRET : "clean"),
                         200);
    }
}

static void finds_versions_and_refusals_and_says_what_stays(void **state)
{
    struct site *site = *state;

    write_versions(site, "/state/prod/app", "-xx-x");
    assert_int_equal(site_post(site, "/state/prod/app", 1, "other", SECRET), 412);
    assert_int_equal(site_call(site, "POST", "/v1/states/prod/app/-/pin", "{\"version\":3}"), 200);
    write_versions(site, "/state/prod/gone", "x");
    assert_int_equal(site_call(site, "DELETE", "/state/prod/gone", NULL), 200);
    write_versions(site, "/state/test/app", "x-");

    assert_finds(site, "prod/*",
                 "prod/app version 2; prod/app version 3 pinned; prod/app version 5 current; "
                 "prod/app refusal 1; prod/gone version 1; ");
    assert_finds(site, "test/app", "test/app version 1; ");
    assert_refused(site,
                   ask(site, "test/*", "{\"secret\":\"" SECRET "\",\"after\":\"0:1:prod/app\"}"),
                   400, "bad_request");
    purge_all(site);
    assert_finds(site, "*", "prod/app version 3 pinned; prod/app version 5 current; ");
    assert_state(site, "/v1/states/prod/app/-/versions/4/body", 4, "L", "clean");
}

static void follows_a_rename_or_names_the_other_name(void **state)
{
    struct site *site = *state;

    write_versions(site, "/state/old", "x-");
    assert_int_equal(site_call(site, "POST", "/v1/states/old/-/rename", "{\"to\":\"new\"}"), 200);
    assert_finds(site, "*", "new version 1; ");
    assert_finds(site, "old", "old version 3-3 renamed; ");
    purge_all(site);
    assert_finds(site, "*", "");
}

static void names_the_other_state_of_a_move(void **state)
{
    struct site *site = *state;

    assert_int_equal(
        site_call(site, "POST", "/state/old",
                  "{\"version\":4,\"serial\":1,\"lineage\":\"l\",\"resources\":[{\"mode\":"
                  "\"managed\",\"type\":\"t\",\"name\":\"a\",\"instances\":[{\"attributes\":{"
                  "\"password\":\"" SECRET "\"}}]}]}"),
        200);
    assert_int_equal(
        site_call(site, "POST", "/v1/states/old/-/move", "{\"address\":\"t.a\",\"to\":\"new\"}"),
        200);
    assert_finds(site, "old", "old version 1; old version 2; old version 3-3 moved; ");
    assert_finds(site, "new", "new version 1-1 moved; new version 1 current; ");
}

static void names_what_it_cannot_search(void **state)
{
    struct site *site = *state;

    write_versions(site, "/state/app", "xxx--");
    assert_int_equal(site_call(site, "POST", "/v1/states/app/-/prune", "{\"keep_versions\":3}"),
                     200);
    site_flip_bit(site, "states/app/versions/0000000003.zst", -3);
    assert_int_equal(site_call(site, "POST", "/state/sealed",
                               "{\"serial\":1,\"lineage\":\"L\",\"meta\":{},\"encrypted_data\":"
                               "\"AAAA\",\"encryption_version\":\"v0\"}"),
                     200);
    site_restart(site);
    assert_finds(site, "*",
                 "app version 1-2 pruned; app version 3-3 damaged; sealed version 1-1 encrypted; ");
}

static void refuses_a_short_secret_and_a_pattern_that_matches_nothing(void **state)
{
    struct site *site = *state;

    write_versions(site, "/state/prod/app", "x");
    assert_int_equal(ask(site, "*", "{}"), 400);
    assert_int_equal(ask(site, "*", "{\"secret\":\" a\\n\\n\\n\\n b\\n\"}"), 400);
    assert_int_equal(ask(site, "*/app", "{\"secret\":\"" SECRET "\"}"), 400);
    assert_refused(site, ask(site, "prdo/*", "{\"secret\":\"" SECRET "\"}"), 404, "no_state");
}

static void finds_a_secret_that_is_cut_between_pieces_of_a_log(void **state)
{
    struct site *site = *state;

    run_start(site, RUN_PLAN);
    struct site_job first = run_claim(site);
    run_start(site, RUN_PLAN);
    struct site_job second = run_claim(site);

    assert_int_equal(site_job_call(site, &first, "POST", "log?offset=0", "hunter"), 200);
    assert_int_equal(site_job_call(site, &second, "POST", "log?offset=0", "2-leaked"), 200);
    assert_int_equal(site_job_call(site, &first, "POST", "log?offset=6", "2-"), 200);
    assert_int_equal(site_job_call(site, &first, "POST", "log?offset=8", "leaked"), 200);
    assert_finds(site, "*", "acme/app run 1 open; ");
    site_job_finish(site, &first, false);
    site_job_finish(site, &second, false);
    assert_finds(site, "*", "acme/app run 1; ");
    purge_all(site);
    assert_finds(site, "*", "");
    assert_store_verifies(site);
}

static void set_variable(struct site *site, const char *value)
{
    SCOPED_FREE char *edit =
        mem_printf("{\"variables\":[{\"key\":\"db\",\"value\":\"%s\"}]}", value);

    assert_int_equal(site_call(site, "POST", RUNS_V1 "/-/workspace", edit), 200);
}

static void finds_variables_and_uploads(void **state)
{
    struct site *site = *state;

    set_variable(site, SECRET);
    run_start(site, RUN_PLAN);
    struct site_job job = run_claim(site);
    site_job_finish(site, &job, false);
    site_configuration(site, "password = " SECRET);
    assert_int_equal(
        site_run_start(site, "ann", (struct run_request){.kind = RUN_PLAN, .message = SECRET}),
        200);
    assert_int_equal(site_run_decide(site, "ann", 2, RUN_CANCEL), 200);
    site_configuration(site, "unused = " SECRET);

    json_auto_t *leaks = find_in_pages(site, "acme/*", 500);
    assert_true(leaks_have(leaks, "acme/app", "run 2"));
    assert_true(leaks_have(leaks, "acme/app", "variable db"));
    assert_true(leaks_have(leaks, "acme/app", "all uploaded configurations that no run has used"));
    assert_false(leaks_have(leaks, "acme/app", "all earlier values of its variables"));

    set_variable(site, "changed");
    json_auto_t *later = find_in_pages(site, "acme/*", 2);
    assert_true(leaks_have(later, "acme/app", "all earlier values of its variables"));
    purge_all(site);

    json_auto_t *left = find_in_pages(site, "*", 500);
    assert_int_not_equal(json_array_size(left), 0);
    for (size_t i = 0; i < json_array_size(left); i++) {
        assert_string_equal(leak_decode(json_array_get(left, i)).stays, "record");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(finds_versions_and_refusals_and_says_what_stays),
        site_test(follows_a_rename_or_names_the_other_name),
        site_test(names_the_other_state_of_a_move),
        site_test(names_what_it_cannot_search),
        site_test(refuses_a_short_secret_and_a_pattern_that_matches_nothing),
        agent_test(finds_a_secret_that_is_cut_between_pieces_of_a_log),
        agent_test(finds_variables_and_uploads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
