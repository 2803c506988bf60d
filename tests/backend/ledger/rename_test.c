#include "base/text.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

static unsigned act(struct site *site, const char *name, const char *action, const char *body)
{
    SCOPED_FREE char *target = mem_printf("/v1/states/%s/-/%s", name, action);

    return site_call(site, "POST", target, body);
}

static unsigned rename_state(struct site *site, const char *from, const char *to)
{
    SCOPED_FREE char *body = mem_printf("{\"to\":\"%s\"}", to);

    return act(site, from, "rename", body);
}

static void assert_verified(struct site *site, const char *flat)
{
    for (int i = 0; i < 2; i++) {
        SCOPED_FREE char *target =
            mem_printf("/v1/verify?journal=states/%s/%s", flat, i == 0 ? "versions" : "events");

        assert_reads(site, target, "findings.0.message", "(none)");
    }
}

static void assert_renamed(struct site *site, const char *target, const char *to)
{
    assert_refused(site, site_call(site, "GET", target, NULL), 307, "renamed");
    assert_non_null(strstr(site_member(site, "message").text, to));
}

/* Four versions, of which 1 is purged and 2 pinned; refusal 1 is kept and refusal 2 purged. */
static void make_history(struct site *site)
{
    const char *const marks[] = {"one", "two", "three", "four"};

    for (int i = 0; i < 4; i++) {
        site->time.now_ms += 1000;
        assert_int_equal(site_post(site, "/state/old", i + 1, "l", marks[i]), 200);
    }
    assert_int_equal(site_post(site, "/state/old", 2, "l", "kept"), 409);
    assert_int_equal(site_post(site, "/state/old", 2, "l", "leaked"), 409);
    assert_int_equal(act(site, "old", "purge", "{\"version\":1}"), 200);
    assert_int_equal(act(site, "old", "purge", "{\"refusal\":2}"), 200);
    assert_int_equal(act(site, "old", "pin", "{\"version\":2}"), 200);
    site->time.now_ms += 1000;
}

static void assert_has_history(struct site *site, const char *name)
{
    SCOPED_FREE char *third = mem_printf("/state/%s?version=3", name);
    SCOPED_FREE char *first = mem_printf("/state/%s?version=1", name);
    SCOPED_FREE char *kept = mem_printf("/v1/states/%s/-/refusals/1/body", name);
    SCOPED_FREE char *leaked = mem_printf("/v1/states/%s/-/refusals/2/body", name);

    assert_state(site, third, 3, "l", "three");
    assert_state(site, kept, 2, "l", "kept");
    assert_refused(site, site_call(site, "GET", first, NULL), 410, "purged");
    assert_refused(site, site_call(site, "GET", leaked, NULL), 410, "purged");
    assert_refused(site, act(site, name, "purge", "{\"version\":2}"), 409, "protected");
    assert_verified(site, name);
}

static void new_name_has_the_history_and_old_name_no_content(void **state)
{
    struct site *site = *state;

    make_history(site);
    assert_reads(site, "/v1/states/old/-/versions/3", "version", "3");
    json_auto_t *before = json_incref(site->json);
    assert_int_equal(rename_state(site, "old", "new"), 200);

    site_switch(site);
    assert_reads(site, "/v1/states/new/-/versions/3", "version", "3");
    assert_true(json_equal(before, site->json));
    assert_state(site, "/state/new", 4, "l", "four");
    assert_reads(site, "/v1/states/new/-/versions/5", "renamed_from", "old");
    assert_has_history(site, "new");
    assert_reads(site, "/v1/states", "states.#", "1");

    assert_renamed(site, "/state/old", "renamed to new");
    assert_renamed(site, "/outputs/old", "renamed to new");
    assert_refused(site, site_lock(site, "LOCK", "/state/old", "A"), 423, "renamed");
    assert_refused(site, site_call(site, "GET", "/state/old?version=5", NULL), 410, "purged");
    assert_int_equal(site_call(site, "GET", "/v1/states/old/-/refusals/1/body", NULL), 410);
    assert_refused(site, act(site, "old", "rollback", "{\"version\":3}"), 410, "renamed");
    assert_refused(site, act(site, "old", "purge", "{\"version\":3}"), 410, "purged");
    assert_refused(site, site_post(site, "/state/old", 5, "l", "late"), 410, "renamed");
    assert_member(site, "refusal", "7");
    assert_verified(site, "old");

    assert_int_equal(site_post(site, "/state/new", 5, "l", "five"), 200);
    assert_int_equal(act(site, "new", "prune", "{\"keep_versions\":1}"), 200);
    assert_int_equal(site_call(site, "GET", "/state/new?version=3", NULL), 410);
    assert_state(site, "/state/new?version=2", 2, "l", "two");
    assert_verified(site, "new");
}

static void rename_back_keeps_what_happened_meanwhile(void **state)
{
    struct site *site = *state;

    site_add_key(site);
    make_history(site);
    assert_int_equal(rename_state(site, "old", "new"), 200);
    assert_int_equal(rename_state(site, "new", "old"), 200);
    assert_has_history(site, "old");
    assert_int_equal(rename_state(site, "old", "new"), 200);

    /* The names now have different events under one number. */
    assert_int_equal(site_post(site, "/state/old", 5, "l", "late"), 410);
    assert_int_equal(site_post(site, "/state/new", 1, "l", "stale"), 409);
    assert_member(site, "refusal", "9");
    assert_int_equal(act(site, "new", "adopt", "{\"refusal\":9}"), 200);
    assert_int_equal(act(site, "new", "purge", "{\"version\":4}"), 200);
    assert_int_equal(rename_state(site, "new", "third"), 200);
    assert_int_equal(rename_state(site, "third", "old"), 200);

    site_restart(site);
    assert_has_history(site, "old");
    assert_state(site, "/state/old", 5, "l", "stale");
    assert_int_equal(site_call(site, "GET", "/state/old?version=4", NULL), 410);
    assert_reads(site, "/v1/states/old/-/versions/8", "from_refusal", "10");
    assert_state(site, "/v1/states/old/-/refusals/10/body", 1, "l", "stale");
    assert_state(site, "/v1/states/old/-/refusals/9/body", 5, "l", "late");
    assert_verified(site, "new");
    assert_verified(site, "third");
}

#define WITH_RESOURCE(serial, name)                                                                \
    "{\"version\":4,\"serial\":" #serial                                                           \
    ",\"lineage\":\"l\",\"resources\":[{\"mode\":\"managed\","                                     \
    "\"type\":\"t\",\"name\":\"" name "\",\"instances\":[{\"attributes\":{\"id\":\"i-1\"}}]}]}"

static void search_and_blame_follow_the_name(void **state)
{
    struct site *site = *state;
    const char *const names[] = {"old", "new", "old"};

    assert_int_equal(site_call(site, "POST", "/state/old", WITH_RESOURCE(1, "a")), 200);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SCOPED_FREE char *blame = mem_printf("/v1/states/%s/-/blame?address=t.a", names[i]);

        assert_true(i == 0 || rename_state(site, names[i - 1], names[i]) == 200);
        assert_reads(site, "/v1/search?q=i-1", "resources.#", "1");
        assert_member(site, "resources.0.state", names[i]);
        assert_member(site, "index.gaps.#", "0");
        assert_reads(site, blame, "versions.0.version", "1");
        assert_member(site, "gaps.#", "0");
    }
}

static void old_name_is_used_again_only_after_a_delete(void **state)
{
    struct site *site = *state;

    make_history(site);
    assert_int_equal(rename_state(site, "old", "new"), 200);
    assert_refused(site, act(site, "old", "delete", "{}"), 410, "renamed");
    assert_int_equal(act(site, "old", "delete", "{\"force\":true}"), 200);
    assert_refused(site, site_call(site, "GET", "/state/old", NULL), 404, "no_state");
    assert_int_equal(site_post(site, "/state/old", 1, "other", "fresh"), 200);
    assert_int_equal(site_call(site, "GET", "/state/old?version=3", NULL), 410);

    assert_int_equal(rename_state(site, "old", "third"), 200);
    assert_state(site, "/state/third", 1, "other", "fresh");
    assert_int_equal(site_call(site, "GET", "/state/third?version=3", NULL), 410);
    assert_verified(site, "third");
    assert_has_history(site, "new");
}

static void refused_rename_changes_nothing(void **state)
{
    struct site *site = *state;

    make_history(site);
    assert_int_equal(site_post(site, "/state/live", 1, "x", "live"), 200);
    assert_refused(site, rename_state(site, "old", "live"), 409, "state_exists");
    assert_int_equal(site_call(site, "DELETE", "/state/live", NULL), 200);
    assert_refused(site, rename_state(site, "old", "live"), 409, "state_exists");
    assert_refused(site, rename_state(site, "live", "new"), 404, "no_state");
    assert_refused(site, rename_state(site, "odl", "new"), 404, "no_state");
    assert_refused(site, rename_state(site, "old", "old"), 400, "bad_request");
    assert_refused(site, rename_state(site, "old", "a//b"), 400, "bad_name");
    assert_refused(site, act(site, "old", "rename", "{\"to\":\"new\",\"expect\":3}"), 409,
                   "head_moved");
    assert_int_equal(act(site, "old", "rename", "{\"to\":\"new\",\"dry_run\":true}"), 200);
    assert_int_equal(site_lock(site, "LOCK", "/state/new", "A"), 200);
    assert_refused(site, rename_state(site, "old", "new"), 423, "locked");
    assert_int_equal(site_lock(site, "UNLOCK", "/state/new", "A"), 200);
    site_flip_bit(site, "states/old/versions/0000000003.zst", -6);
    assert_refused(site, rename_state(site, "old", "new"), 500, "damaged");

    assert_state(site, "/state/old", 4, "l", "four");
    assert_refused(site, site_call(site, "GET", "/state/new", NULL), 404, "no_state");
    assert_int_equal(act(site, "old", "purge", "{\"version\":3}"), 200);
    assert_int_equal(rename_state(site, "old", "new"), 200);
}

static void rename_needs_both_names_and_lists_the_grants(void **state)
{
    struct site *site = *state;

    make_history(site);
    assert_int_equal(
        site_call(site, "POST", "/v1/tokens", "{\"name\":\"a\",\"grants\":[\"admin:old\"]}"), 200);
    struct site_text secret = site_member(site, "secret");
    assert_int_equal(site_call(site, "POST", "/v1/tokens",
                               "{\"name\":\"b\",\"grants\":[\"read:*\",\"read:n*\"]}"),
                     200);

    assert_int_equal(act(site, "old", "rename", "{\"to\":\"new\",\"dry_run\":true}"), 200);
    assert_member(site, "grants.#", "2");
    assert_member(site, "grants.0.holder", "token a");
    assert_member(site, "grants.0.covers_new", "false");
    assert_member(site, "grants.1.grant", "read:n*");
    site->token = secret.text;
    assert_refused(site, rename_state(site, "old", "new"), 403, "forbidden");
}

static void safeguards_apply_to_both_names(void **state)
{
    struct site *site = *state;
    const char *const steps[][3] = {{"protect", "unprotect", "protected"},
                                    {"hold", "unlock", "locked"}};

    make_history(site);
    for (size_t i = 0; i < 4; i++) {
        const char *const *step = steps[i / 2];
        SCOPED_FREE char *begin = mem_printf("/v1/matching/%s*/-/%s", i % 2 ? "o" : "n", step[0]);
        SCOPED_FREE char *end = mem_printf("/v1/matching/%s*/-/%s", i % 2 ? "o" : "n", step[1]);

        assert_int_equal(site_call(site, "POST", begin, "{\"reason\":\"r\"}"), 200);
        rename_state(site, "old", "new");
        assert_member(site, "error", step[2]);
        assert_int_equal(site_call(site, "POST", end, "{\"reason\":\"r\"}"), 200);
    }
    assert_int_equal(site_call(site, "POST", "/v1/matching/old/-/bind",
                               "{\"stack\":\"example.com/infra//net\"}"),
                     200);
    assert_int_equal(rename_state(site, "old", "new"), 200);
    /* The user name is stack=example.com/infra//other. */
    strings_add(&site->headers, SPAN("Authorization: Basic "
                                     "c3RhY2s9ZXhhbXBsZS5jb20vaW5mcmEvL290aGVyOnNpdGUtYWRtaW4tdG9rZ"
                                     "W4tMDEyMzQ1Njc4OWFiY2RlZg=="));
    site->token = NULL;
    assert_refused(site, site_lock(site, "LOCK", "/state/new", "A"), 423, "wrong_stack");
}

static void workspace_takes_its_settings_and_secrets_along(void **state)
{
    struct site *site = *state;

    site_add_key(site);
    assert_int_equal(site_post(site, "/state/o/old", 1, "l", "hunter2-secret"), 200);
    assert_int_equal(act(site, "o/old", "workspace",
                         "{\"tags\":[\"web\"],\"variables\":[{\"key\":\"k\","
                         "\"sensitive\":true,\"value\":\"hunter2-secret\"}]}"),
                     200);
    assert_refused(site, rename_state(site, "o/old", "flat"), 400, "bad_name");
    assert_int_equal(rename_state(site, "o/old", "o/new"), 200);

    assert_reads(site, "/v1/workspaces", "workspaces.#", "1");
    assert_int_equal(site_call(site, "GET", "/v1/states/o/new/-/workspace", NULL), 200);
    assert_non_null(strstr(buf_text(&site->answer.body), "\"web\""));
    assert_non_null(strstr(buf_text(&site->answer.body), "\"k\""));
    assert_int_equal(site_call(site, "GET", "/v1/states/o/new/-/diff/values?from=0&to=1", NULL),
                     200);
    assert_null(strstr(buf_text(&site->answer.body), "hunter2-secret"));
    assert_refused(site, site_call(site, "GET", "/v1/states/o/old/-/workspace", NULL), 410,
                   "renamed");
    assert_refused(site, act(site, "o/old", "workspace", "{\"tags\":[]}"), 410, "renamed");

    assert_int_equal(act(site, "o/old", "workspace/purge", "{\"dry_run\":true}"), 200);
    assert_member(site, "entries.#", "1");
    assert_int_equal(act(site, "o/new", "workspace/purge", "{}"), 200);
    assert_int_equal(act(site, "o/old", "workspace/purge", "{\"dry_run\":true}"), 200);
    assert_member(site, "entries.#", "0");
}

/* The node dies after the record under the new name, and before the one under the old. */
static void begin_rename_and_die(struct site *site)
{
    /* The first rename of a store has one more write, which raises its format. */
    assert_int_equal(site_post(site, "/state/x", 1, "l", "x"), 200);
    assert_int_equal(rename_state(site, "x", "y"), 200);
    assert_int_equal(site_post(site, "/state/old", 1, "l", "one"), 200);
    site->faults = (struct faults){.nth = 2, .only_writes = true, .for_good = true};
    assert_int_equal(rename_state(site, "old", "new"), 503);
    site->faults = (struct faults){0};
    site->time.now_ms += 60000;
    site_switch(site);
    assert_reads(site, "/v1/states/new/-/versions/1", "version", "1");
    assert_state(site, "/state/old", 1, "l", "one");
}

static void work_during_a_half_begun_rename_comes_along(void **state)
{
    struct site *site = *state;

    begin_rename_and_die(site);
    assert_int_equal(site_lock(site, "LOCK", "/state/old", "A"), 200);
    assert_refused(site, site_call(site, "GET", "/state/new", NULL), 503, "unfinished");
    assert_refused(site, site_post(site, "/state/new", 2, "l", "fork"), 503, "unfinished");
    assert_int_equal(site_post(site, "/state/old?ID=A", 2, "l", "two"), 200);
    assert_int_equal(site_lock(site, "UNLOCK", "/state/old", "A"), 200);
    assert_int_equal(site_post(site, "/state/old", 1, "l", "stale"), 409);
    assert_int_equal(act(site, "old", "purge", "{\"version\":1}"), 200);

    assert_state(site, "/state/new", 2, "l", "two");
    assert_renamed(site, "/state/old", "renamed to new");
    assert_refused(site, site_call(site, "GET", "/state/new?version=1", NULL), 410, "purged");
    assert_state(site, "/v1/states/new/-/refusals/1/body", 2, "l", "fork");
    assert_state(site, "/v1/states/new/-/refusals/2/body", 1, "l", "stale");
    assert_reads(site, "/v1/states/new", "waiting_refusals", "2");
    assert_verified(site, "new");
}

static void half_begun_rename_is_given_up_after_another(void **state)
{
    struct site *site = *state;

    begin_rename_and_die(site);
    assert_int_equal(rename_state(site, "old", "third"), 200);
    assert_renamed(site, "/state/new", "renamed to old");
    assert_int_equal(site_call(site, "GET", "/state/new?version=1", NULL), 410);
    assert_state(site, "/state/third", 1, "l", "one");
    assert_verified(site, "new");
    assert_int_equal(act(site, "new", "delete", "{\"force\":true}"), 200);
    assert_int_equal(site_post(site, "/state/new", 1, "other", "fresh"), 200);
}

static void write_to_the_old_name_is_decided_as_why_advises(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, "/state/old", 1, "l", "one"), 200);
    assert_int_equal(rename_state(site, "old", "new"), 200);
    assert_int_equal(site_post(site, "/state/old", 2, "l", "late"), 410);
    assert_reads(site, "/v1/states/old/-/why", "advice.1.command", "tfledger mv new old");
    assert_int_equal(rename_state(site, "new", "old"), 200);
    assert_int_equal(act(site, "old", "merge", "{\"refusal\":2}"), 200);
    assert_int_equal(rename_state(site, "old", "new"), 200);
    assert_state(site, "/state/new", 2, "l", "late");
}

static void audit_shows_each_action_once(void **state)
{
    struct site *site = *state;

    make_history(site);
    assert_int_equal(rename_state(site, "old", "new"), 200);
    assert_int_equal(rename_state(site, "new", "newer"), 200);
    assert_reads(site, "/v1/audit?kind=write", "entries.#", "4");
    assert_member(site, "entries.0.state", "old");
    assert_reads(site, "/v1/audit?kind=rename", "entries.#", "2");
    assert_reads(site, "/v1/audit?kind=write&prefix=new", "entries.#", "4");
    assert_reads(site, "/v1/audit?kind=write&prefix=newer", "entries.#", "4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(new_name_has_the_history_and_old_name_no_content),
        site_test(rename_back_keeps_what_happened_meanwhile),
        site_test(search_and_blame_follow_the_name),
        site_test(old_name_is_used_again_only_after_a_delete),
        site_test(refused_rename_changes_nothing),
        site_test(rename_needs_both_names_and_lists_the_grants),
        site_test(safeguards_apply_to_both_names),
        site_test(workspace_takes_its_settings_and_secrets_along),
        site_test(work_during_a_half_begun_rename_comes_along),
        site_test(half_begun_rename_is_given_up_after_another),
        site_test(write_to_the_old_name_is_decided_as_why_advises),
        site_test(audit_shows_each_action_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
