#include "backend/auth/oidc/display_name.h"
#include "backend/monitor/notice.h"
#include "tests/support/oidc_site.h"
#include "tests/support/site_run_steps.h"
#include "tests/support/unit.h"

#define ANN "{\"sub\":\"1\",\"email\":\"Ann@example.com\"}"

static void name_cannot_be_read_as_an_actor(void **state)
{
    static const char *const cases[][2] = {
        {"{\"email\":\"ann@example.com\",\"name\":\"Ann Lee\"}", "ann@example.com"},
        {"{\"email\":\"bob@example.com\",\"email_verified\":false,\"name\":\"Zoë Lee\"}",
         "Zoë Lee"},
        {"{\"email\":\"bob@example.com\",\"email_verified\":\"false\"}", "none"},
        {"{\"email\":\"admin\"}", "none"},
        {"{\"name\":\" admin \"}", "admin (corp)"},
        {"{\"name\":\"bob@example.com\"}", "bob@example.com (corp)"},
        {"{\"name\":\"oidc:corp:2\",\"preferred_username\":\"ci-prod\"}", "ci-prod (corp)"},
        {"{\"name\":\"x> admin <y\"}", "none"},
        {"{\"name\":\"Ann\\nLee\"}", "none"},
        {"{\"name\":\"Ann \\u202enimda\"}", "none"},
        {"{\"name\":[\"Ann Lee\"],\"email\":7}", "none"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *claims = doc_parse(span_of(cases[i][0]));
        SCOPED_FREE char *name = display_name_of(claims, "corp");

        assert_string_equal(name != NULL ? name : "none", cases[i][1]);
    }
}

static void name_is_recorded_and_found_but_proves_nothing(void **state)
{
    struct oidc_site *fx = *state;
    struct site *site = fx->site;

    oidc_site_sign(fx, ANN);
    assert_int_equal(site_call(site, "POST", "/state/dev/app", site_state(1, "L", "a").text), 200);
    assert_int_equal(site_lock(site, "LOCK", "/state/dev/app", "one"), 200);
    assert_reads(site, "/v1/locks", "locks.0.actor_name", "Ann@example.com");

    oidc_site_sign(fx, "{\"sub\":\"2\",\"email\":\"Ann@example.com\"}");
    assert_int_equal(site_lock(site, "LOCK", "/state/dev/app", "two"), 423);
    assert_contains(buf_text(&site->answer.body), "locked by oidc:ci:1 <Ann@example.com>");
    assert_reads(site, "/v1/whoami", "actor", "oidc:ci:2");
    oidc_site_sign(fx, "{\"sub\":\"3\",\"name\":\"admin\"}");
    assert_int_equal(site_call(site, "POST", "/state/dev/b", site_state(1, "L", "a").text), 200);
    assert_int_equal(site_call(site, "POST", "/state/prod/b", site_state(1, "L", "a").text), 403);

    site->token = SITE_TOKEN;
    assert_int_equal(site_call(site, "POST", "/state/dev/c", site_state(1, "L", "a").text), 200);
    assert_reads(site, "/v1/audit?actor=admin", "entries.#", "1");
    assert_reads(site, "/v1/audit?actor=oidc:ci:1", "entries.#", "1");
    assert_reads(site, "/v1/audit?actor=ann@example.com", "entries.#", "1");
    assert_member(site, "entries.0.actor", "oidc:ci:1");
    assert_reads(site, "/v1/audit?actor=ann@example.com&kind=rollback", "entries.#", "0");
    assert_reads(site, "/v1/states/dev/app/-/versions?actor=ann@example.com",
                 "versions.0.actor_name", "Ann@example.com");
    assert_int_equal(site_call(site, "GET", "/v1/audit?actor=oidc:ci:1&format=csv", NULL), 200);
    assert_contains(buf_text(&site->answer.body), ",Ann@example.com,");
}

static void reads_and_denials_have_the_name(void **state)
{
    struct oidc_site *fx = *state;
    struct site *site = fx->site;

    site->access_log.on = true;
    site_restart(site);
    oidc_site_sign(fx, ANN);
    assert_int_equal(site_call(site, "POST", "/state/dev/app", site_state(1, "L", "a").text), 200);
    assert_int_equal(site_call(site, "GET", "/state/dev/app", NULL), 200);
    assert_int_equal(site_call(site, "GET", "/state/prod/app", NULL), 403);
    site->token = SITE_TOKEN;
    site_restart(site);
    assert_reads(site, "/v1/audit?kind=read,denied&actor=ann@example.com", "entries.#", "2");
    assert_member(site, "entries.0.actor_name", "Ann@example.com");
}

static void webhooks_have_the_name(void **state)
{
    struct actor ann = {.name = "oidc:ci:1", .display_name = "ann@example.com"};
    json_auto_t *record = record_new(KIND_ROLLBACK, &ann, NULL);
    struct entry version = {.number = 2, .record = record};
    json_auto_t *notice = notice_of_commit(&(struct commit){
        .name = &runs_name, .entry = &version, .previous = &(struct entry){0}, .is_version = true});
    json_auto_t *slack = notice_for_slack(notice);
    SCOPED(buf) text = {0};

    (void)state;
    assert_string_equal(doc_text(notice, "actor_name", ""), "ann@example.com");
    doc_dump(slack, &text);
    assert_contains(buf_text(&text), "By: oidc:ci:1\\nTheir name: ann@example.com");
}

static void version_of_a_run_says_who_started_and_who_confirmed_it(void **state)
{
    struct site *site = *state;
    struct caller cy = {.display_name = "cy@example.com"};
    struct actor actor = {.name = cy.actor, .display_name = cy.display_name};
    json_auto_t *run = NULL;
    struct error err;

    caller_set_name(&cy, CALLER_OIDC, "corp:3");
    run_plan(site, RUN_APPLY);
    assert_int_equal(runs_decide(site_runs(site), &runs_name, 1, RUN_CONFIRM,
                                 (struct run_asker){&cy, &actor}, NULL, &run, &err),
                     ST_OK);
    struct site_job job = run_claim(site);
    assert_int_equal(site_job_write(site, &job, 2), 200);
    assert_run(site, 1, "confirmed_by_name", "cy@example.com");
    assert_reads(site, RUNS_V1 "/-/versions", "versions.0.actor", "run:1");
    assert_member(site, "versions.0.run_people.started_by", "ann");
    assert_member(site, "versions.0.run_people.confirmed_by", "oidc:corp:3");
    assert_int_equal(site_call(site, "GET", "/v1/audit?kind=write&format=csv", NULL), 200);
    assert_contains(buf_text(&site->answer.body), ",ann,oidc:corp:3 <cy@example.com>\r\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(name_cannot_be_read_as_an_actor),
        oidc_test(name_is_recorded_and_found_but_proves_nothing),
        oidc_test(reads_and_denials_have_the_name),
        cmocka_unit_test(webhooks_have_the_name),
        agent_test(version_of_a_run_says_who_started_and_who_confirmed_it),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
