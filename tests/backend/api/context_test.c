/* Contexts through the routes: what is stored, verified, shown and found. */
#include "backend/auth/oidc/job_claims.h"
#include "base/text.h"
#include "tests/support/oidc_site.h"
#include "tests/support/unit.h"

#define APP "/state/dev/app"
#define S "/v1/states/dev/app/-"
#define CLAIMS "stack=github.com/acme/infra//db&commit=3f9c2e1d&job=https%3A//ci.example.com/job/7"
#define COMMIT_LINK "https://github.com/acme/infra/commit/3f9c2e1d"

static void send_as(struct site *site, const char *user_name, const char *password)
{
    SCOPED_FREE char *pair = mem_printf("%s:%s", user_name, password);
    SCOPED(buf) encoded = {0};

    text_add_base64(&encoded, span_of(pair));
    site->token = NULL;
    strings_release(&site->headers);
    strings_printf(&site->headers, "Authorization: Basic %s", buf_text(&encoded));
}

static void versions_refusals_locks_and_their_events_have_it(void **state)
{
    struct site *site = *state;

    send_as(site, CLAIMS "&command=destroy", SITE_TOKEN);
    assert_int_equal(site_lock(site, "LOCK", APP, "one"), 200);
    assert_int_equal(site_post(site, APP "?ID=one", 1, "a", "x"), 200);
    assert_int_equal(site_post(site, APP "?ID=one", 2, "other", "x"), 412);
    send_as(site, "ann", SITE_TOKEN);
    assert_int_equal(site_lock(site, "LOCK", APP, "two"), 423);
    assert_member(site, "Operation", "destroy");
    assert_reads(site, S "/versions", "versions.0.context.links.commit", COMMIT_LINK);
    assert_member(site, "versions.0.lock.operation", "destroy");
    assert_reads(site, S "/why", "context.links.job", "https://ci.example.com/job/7");
    assert_reads(site, "/v1/locks", "locks.0.context.links.commit", COMMIT_LINK);
    assert_member(site, "locks.0.operation", "destroy");

    assert_int_equal(site_call(site, "UNLOCK", APP, NULL), 200);
    assert_reads(site, "/v1/audit?job=7&kind=force_unlock", "entries.#", "1");
    assert_member(site, "entries.0.holder.context.links.commit", COMMIT_LINK);
    assert_member(site, "entries.0.context", "(none)");
}

static void history_and_audit_filter_by_commit_and_job(void **state)
{
    struct site *site = *state;

    assert_int_equal(site_post(site, APP, 1, "a", "x"), 200);
    send_as(site, CLAIMS, SITE_TOKEN);
    assert_int_equal(site_post(site, APP, 2, "a", "y"), 200);
    assert_reads(site, S "/versions?commit=3F9", "versions.#", "1");
    assert_reads(site, S "/versions?job=7", "versions.#", "1");
    assert_reads(site, S "/versions?commit=3f9&job=8", "versions.#", "0");
    assert_reads(site, "/v1/audit?commit=3f9", "entries.#", "1");
    assert_reads(site, "/v1/audit?job=8", "entries.#", "0");
    assert_int_equal(site_call(site, "GET", "/v1/audit?commit=main", NULL), 400);
}

static void a_colon_in_the_user_name_is_explained(void **state)
{
    struct site *site = *state;

    send_as(site, "stack=https://ann:secret@host/infra//db", SITE_TOKEN);
    assert_refused(site, site_post(site, APP, 1, "a", "x"), 401, "unauthenticated");
    assert_contains(site_member(site, "message").text, "%3A");
    assert_null(strstr(buf_text(&site->answer.body), "secret"));

    /* Where no password is checked, the stack "https" would be recorded. */
    site->admin_token = NULL;
    site_restart(site);
    assert_int_equal(site_post(site, APP, 1, "a", "x"), 401);
    send_as(site, "ann", "any:thing");
    assert_int_equal(site_post(site, APP, 1, "a", "x"), 200);

    site->admin_token = SITE_TOKEN ":with-a-colon";
    site_restart(site);
    send_as(site, CLAIMS, site->admin_token);
    assert_int_equal(site_post(site, APP, 2, "a", "y"), 200);
}

static void only_a_jwt_verifies_and_it_wins(void **state)
{
    struct oidc_site *fx = *state;
    struct site *site = fx->site;

    oidc_site_sign(fx, "{\"sha\":\"5161ed0\",\"run_id\":\"9\",\"actor\":\"ann\"}");
    assert_int_equal(site_post(site, APP, 1, "a", "x"), 200);
    assert_member(site, "context.verified.user", "ann");
    send_as(site, CLAIMS, fx->jwt);
    assert_int_equal(site_post(site, APP, 2, "a", "y"), 200);
    assert_member(site, "context.commit", "3f9c2e1d");
    assert_member(site, "context.verified.repository", "acme/app");
    assert_member(site, "context.links", "(none)");
    assert_reads(site, S "/versions?commit=5161&job=9", "versions.#", "2");
    assert_reads(site, S "/versions?commit=3f9c", "versions.#", "0");
    assert_reads(site, S "/versions?job=7", "versions.#", "0");

    send_as(site, "branch=b&verified=%7B%22user%22%3A%22ann%22%7D&verified.user=ann&links=x",
            SITE_TOKEN);
    assert_int_equal(site_post(site, APP, 3, "a", "z"), 200);
    assert_member(site, "context.verified", "(none)");
    assert_member(site, "context.links", "(none)");
}

static void the_issuer_gives_the_platforms_address(void **state)
{
    static const char *const cases[][2] = {
        {"https://token.actions.githubusercontent.com", "https://github.com"},
        {"https://token.actions.githubusercontent.com/acme", "https://github.com"},
        {"https://token.actions.acme.ghe.com", "https://acme.ghe.com"},
        {"https://git.example.com/_services/token", "https://git.example.com"},
        {"https://login.example.com", ""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_auto_t *claims = json_pack("{ss ss}", "iss", cases[i][0], "repository", "a/b");
        json_auto_t *verified = job_claims_read(claims);

        assert_string_equal(field_get_text(verified, "server"), cases[i][1]);
        json_object_del(claims, "repository");
        assert_null(job_claims_read(claims));
    }
}

static void an_import_keeps_it_but_shows_nothing_as_verified(void **state)
{
    struct site *site = *state;
    SCOPED(buf) target = {0};

    buf_add_text(&target, S "/import?expect=0&source=old&id=1&context=");
    text_add_url_encoded(&target,
                         SPAN("{\"stack\":\"https://a:secret@h/infra//db\",\"verified\":{"
                              "\"server\":\"https://github.com\",\"repository\":\"acme/infra\","
                              "\"commit\":\"3f9c2e1d\"}}"),
                         "");
    assert_int_equal(site_post(site, buf_text(&target), 1, "a", "x"), 200);
    assert_reads(site, S "/versions?commit=3f9", "versions.0.context.links.commit", COMMIT_LINK);
    assert_member(site, "versions.0.context.verified", "(none)");
    assert_member(site, "versions.0.origin.context.stack", "h/infra//db");
    assert_member(site, "versions.0.origin.context.verified.commit", "3f9c2e1d");
    assert_int_equal(site_post(site, S "/import?expect=1&source=old&id=2&context=x", 2, "a", "y"),
                     400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(versions_refusals_locks_and_their_events_have_it),
        site_test(history_and_audit_filter_by_commit_and_job),
        site_test(a_colon_in_the_user_name_is_explained),
        oidc_test(only_a_jwt_verifies_and_it_wins),
        cmocka_unit_test(the_issuer_gives_the_platforms_address),
        site_test(an_import_keeps_it_but_shows_nothing_as_verified),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
