#include "backend/auth/sessions.h"
#include "base/file.h"
#include "tests/support/site_browser.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"
#include "tests/support/wire.h"

#define ADMIN_BODY "{\"token\":\"" SITE_TOKEN "\"}"
#define BEARER "Authorization: Bearer " SITE_TOKEN "\n"
#define FIRST "system/sessions/0000000001.zst"

static unsigned whoami(struct site *site, struct site_text cookie)
{
    return site_browse(site, cookie.text, "GET", "/v1/whoami", NULL);
}

static void sign_out(struct site *site, struct site_text cookie)
{
    assert_int_equal(site_browse(site, cookie.text, "DELETE", "/v1/session", NULL), 200);
    assert_contains(http_answer_header(&site->answer, "Set-Cookie"), "=; Path=/; Max-Age=0;");
}

static void session_has_its_tokens_grants_on_any_node(void **state)
{
    struct site *site = *state;
    struct site_text token = site_token_new(site, "eve", "audit:dev/*", NULL);

    site_switch(site);
    assert_int_equal(whoami(site, site_sign_in(site, SITE_TOKEN)), 200);
    site_switch(site);
    struct site_text cookie = site_sign_in(site, token.text);
    assert_member(site, "actor", "eve");
    assert_contains(http_answer_header(&site->answer, "Set-Cookie"),
                    "Max-Age=7200; HttpOnly; SameSite=Strict");
    assert_null(strstr(cookie.text, token.text + strlen("tfl_")));

    site_switch(site);
    assert_int_equal(whoami(site, cookie), 200);
    site_restart(site);
    assert_int_equal(whoami(site, cookie), 200);
    assert_member(site, "kind", "token");
    assert_member(site, "grants", "[\"audit:dev/*\"]");
    assert_int_equal(site_browse(site, cookie.text, "GET", "/v1/tokens", NULL), 403);

    unsigned calls = site->faults.store_calls;
    assert_int_equal(whoami(site, cookie), 200);
    assert_int_equal(site->faults.store_calls, calls);
}

static void cookie_counts_only_under_v1_and_with_the_header(void **state)
{
    struct site *site = *state;
    struct site_text cookie = site_sign_in(site, SITE_TOKEN);
    const char *bare = cookie.text + strlen(PAGE);

    assert_int_equal(site_browse(site, bare, "GET", "/v1/whoami", NULL), 401);
    assert_non_null(http_answer_header(&site->answer, "WWW-Authenticate"));
    assert_int_equal(site_browse(site, bare, "DELETE", "/v1/session", NULL), 403);
    assert_int_equal(site_browse(site, cookie.text, "GET", "/state/app", NULL), 401);
    assert_null(http_answer_header(&site->answer, "WWW-Authenticate"));
    assert_int_equal(whoami(site, cookie), 200);
}

static void copied_cookie_is_dead_after_sign_out(void **state)
{
    struct site *site = *state;
    struct site_text cookie = site_sign_in(site, SITE_TOKEN);
    struct site_text other = site_sign_in(site, SITE_TOKEN);

    for (int i = 0; i < 120; i++) {
        site_sign_in(site, SITE_TOKEN);
    }
    assert_int_equal(whoami(site, cookie), 200);
    site_switch(site);
    sign_out(site, cookie);
    assert_int_equal(whoami(site, cookie), 401);
    site_switch(site);
    site->time.now_ms += 1000;
    assert_int_equal(whoami(site, cookie), 401);
    site_restart(site);
    assert_int_equal(whoami(site, cookie), 401);
    assert_int_equal(whoami(site, other), 200);

    sign_out(site, cookie);
    assert_reads(site, "/v1/audit?kind=sign_out", "entries.#", "1");
    assert_member(site, "entries.0.actor", "admin");
}

static void signing_in_again_ends_the_session_that_it_replaces(void **state)
{
    struct site *site = *state;
    struct site_text old = site_sign_in(site, SITE_TOKEN);

    assert_int_equal(site_browse(site, old.text, "POST", "/v1/session", "{\"token\":\"no\"}"), 401);
    assert_int_equal(whoami(site, old), 200);
    assert_int_equal(site_browse(site, old.text, "POST", "/v1/session", ADMIN_BODY), 200);
    assert_int_equal(whoami(site, site_cookie(site)), 200);
    assert_int_equal(whoami(site, old), 401);
}

static void person_has_a_bounded_number_of_sign_ins_a_day_on_any_node(void **state)
{
    struct site *site = *state;
    struct site_text eve = site_token_new(site, "eve", "read:*", NULL);
    struct site_text cookie;

    for (int i = 0; i < SIGN_INS_PER_DAY_MAX; i++) {
        cookie = site_sign_in(site, SITE_TOKEN);
    }
    sign_out(site, cookie);
    for (int i = 0; i < 10; i++) {
        site_sign_in(site, eve.text);
    }
    site_restart(site);
    assert_refused(site, site_browse(site, PAGE, "POST", "/v1/session", ADMIN_BODY), 409,
                   "too_many_sign_ins");
    assert_contains(site_member(site, "message").text, "after midnight UTC");

    site->time.now_ms += INT64_C(86400000);
    site_restart(site);
    unsigned before = site->faults.store_calls;
    assert_int_equal(whoami(site, site_sign_in(site, SITE_TOKEN)), 200);
    assert_in_range(site->faults.store_calls - before, 1, 20);
}

static void session_ends_with_its_lifetime_or_its_token_and_has_no_grace(void **state)
{
    struct site *site = *state;
    struct site_text token = site_token_new(site, "brief", "admin:*", "1m");
    struct site_text brief = site_sign_in(site, token.text);
    struct site_text admin = site_sign_in(site, SITE_TOKEN);
    SCOPED_FREE char *body = mem_printf("{\"token\":\"%s\"}", token.text);

    site->time.now_ms += 59000;
    assert_int_equal(whoami(site, brief), 200);
    site->time.now_ms += 1000;
    assert_int_equal(whoami(site, brief), 401);
    assert_int_equal(site_browse(site, PAGE, "POST", "/v1/session", body), 401);
    assert_int_equal(whoami(site, admin), 200);
    site->time.now_ms += SITE_SESSION_MS - 60000;
    assert_int_equal(whoami(site, admin), 401);
}

static void session_ends_when_its_credential_is_withdrawn(void **state)
{
    struct site *site = *state;
    struct site_text eve = site_sign_in(site, site_token_new(site, "eve", "read:*", NULL).text);
    struct site_text admin = site_sign_in(site, SITE_TOKEN);

    site_token_revoke(site, "eve");
    site_token_new(site, "eve", "read:*", NULL);
    assert_int_equal(whoami(site, eve), 401);
    assert_int_equal(whoami(site, admin), 200);
    site->admin_token = "another-admin-token-0123456789";
    site_restart(site);
    assert_int_equal(whoami(site, admin), 401);
}

static void nothing_in_the_store_makes_a_cookie(void **state)
{
    static const char *const wrong[] = {"", "1", "1.", ".", "-1.x", "99999999999999999999.00"};
    struct site *site = *state;
    struct site_text cookie = site_sign_in(site, SITE_TOKEN);
    const char *secret = strstr(cookie.text, "=1.") + strlen("=1.");
    SCOPED_FREE char *path = site_path(site, FIRST);
    SCOPED(buf) stored = {0};
    struct site_text guess;
    struct error err;

    assert_int_equal(file_read(path, 1 << 20, &stored, &err), ST_OK);
    assert_null(memmem(stored.data, stored.len, secret, 64));
    const char *hash = memmem(stored.data, stored.len, "secret_sha256\":\"", 16);
    assert_non_null(hash);
    for (int number = 0; number < 3; number++) {
        snprintf(guess.text, sizeof(guess.text), PAGE "Cookie: tfledger_session=%d.%.64s\n", number,
                 hash + 16);
        assert_int_equal(whoami(site, guess), 401);
    }
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        snprintf(guess.text, sizeof(guess.text), PAGE "Cookie: tfledger_session=%s\n", wrong[i]);
        assert_int_equal(whoami(site, guess), 401);
    }
    assert_reads(site, "/v1/audit", "entries.0.kind", "sign_in");
    assert_null(strstr(buf_text(&site->answer.body), "sha256"));
    assert_null(strstr(buf_text(&site->answer.body), "proof"));
    assert_reads(site, "/v1/verify?journal=system/sessions", "findings.#", "0");
}

static void damage_that_may_hide_a_sign_out_ends_only_earlier_sessions(void **state)
{
    struct site *site = *state;
    struct site_text cookie = site_sign_in(site, SITE_TOKEN);

    sign_out(site, cookie);
    site_flip_bit(site, "system/sessions/0000000002.zst", 40);
    site_restart(site);
    assert_int_equal(whoami(site, cookie), 401);
    assert_int_equal(whoami(site, site_sign_in(site, SITE_TOKEN)), 200);
}

static void failing_store_is_not_taken_for_a_sign_out(void **state)
{
    struct site *site = *state;
    struct site_text cookie = site_sign_in(site, SITE_TOKEN);

    site->faults.down[FAULTY_STORE] = true;
    assert_int_equal(whoami(site, cookie), 503);
    assert_int_equal(site_browse(site, cookie.text, "DELETE", "/v1/session", NULL), 503);
    assert_null(http_answer_header(&site->answer, "Set-Cookie"));
    site->faults.down[FAULTY_STORE] = false;
    assert_int_equal(whoami(site, cookie), 200);
}

static void other_sites_change_nothing_whatever_the_browser_adds(void **state)
{
    static const char *const foreign[] = {
        "Origin: http://other.test\n",  "Origin: http://state.test:81\n", "Origin: null\n",
        "Sec-Fetch-Site: cross-site\n", "Sec-Fetch-Site: same-site\n",
    };
    struct site *site = *state;
    struct site_text cookie = site_sign_in(site, SITE_TOKEN);

    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        SCOPED_FREE char *cached = mem_printf("Host: state.test\n%s" BEARER, foreign[i]);
        SCOPED_FREE char *paged = mem_printf("Host: state.test\n%s%s", foreign[i], cookie.text);

        assert_int_equal(
            site_browse(site, cached, "POST", "/state/app", site_state(1, "a", "x").text), 403);
        assert_int_equal(site_browse(site, cached, "POST", "/v1/session", ADMIN_BODY), 403);
        assert_int_equal(site_browse(site, paged, "GET", "/v1/whoami", NULL), 403);
        assert_int_equal(site_browse(site, paged, "DELETE", "/v1/session", NULL), 403);
        assert_int_equal(site_browse(site, cached, "GET", "/state/app", NULL), 404);
    }
    assert_int_equal(site_browse(site, "Host: state.test\nOrigin: http://state.test\n", "POST",
                                 "/v1/session", ADMIN_BODY),
                     200);
}

static unsigned post_session(struct wire *wire, const char *body, const char *headers)
{
    wire_announce(wire, "POST /v1/session", strlen(body), headers);
    wire_send(wire, span_of(body));
    return wire_read(wire);
}

static void cookie_is_secure_behind_a_listed_proxy_only(void **state)
{
    struct front *front = *state;
    struct error err;

    for (int listed = 0; listed < 2; listed++) {
        SCOPED(proxies) proxies = {0};

        assert_int_equal(proxies_parse(listed ? "127.0.0.1" : NULL, &proxies, &err), ST_OK);
        front->options.proxies = proxies;
        front_start(front);
        SCOPED(wire) wire = wire_open(front);

        assert_reply(&wire, post_session(&wire, ADMIN_BODY, "X-Forwarded-Proto: https\r\n"), 200,
                     listed ? "Cookie: __Host-tfledger_session=" : "Cookie: tfledger_session=");
        assert_int_equal(strstr(wire.reply.data, "; Secure") != NULL, listed);
        front_stop(front);
    }
}

static void slow_stranger_holds_no_place(void **state)
{
    struct front *front = *state;

    front->options.connections_max = 1;
    front_start(front);
    SCOPED(wire) slow = wire_open(front);
    SCOPED(wire) quick = wire_open(front);

    wire_announce(&slow, "POST /v1/session", strlen(ADMIN_BODY), "Expect: 100-continue\r\n");
    assert_int_equal(wire_read(&slow), 100);
    assert_int_equal(wire_call(&quick, "GET /v1/whoami", ""), 200);
}

static void failed_sign_ins_are_held_back(void **state)
{
    struct site *site = *state;
    struct http_app app = api_app(site->node.api);

    for (int i = 0; i < 6; i++) {
        SCOPED(http_request) request = {0};

        http_request_init(&request, "POST", "/v1/session");
        app.begin(app.self, &request);
        app.receive(app.self, &request, SPAN("{\"token\":\"wrong\"}"));
        app.handle(app.self, &request);
        app.end(app.self, &request, true);
        assert_int_equal(request.reply.status, 401);
        assert_int_equal(request.reply.delay_ms, i < 5 ? 0 : 125);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(session_has_its_tokens_grants_on_any_node),
        site_test(cookie_counts_only_under_v1_and_with_the_header),
        site_test(copied_cookie_is_dead_after_sign_out),
        site_test(signing_in_again_ends_the_session_that_it_replaces),
        site_test(person_has_a_bounded_number_of_sign_ins_a_day_on_any_node),
        site_test(session_ends_with_its_lifetime_or_its_token_and_has_no_grace),
        site_test(session_ends_when_its_credential_is_withdrawn),
        site_test(nothing_in_the_store_makes_a_cookie),
        site_test(damage_that_may_hide_a_sign_out_ends_only_earlier_sessions),
        site_test(failing_store_is_not_taken_for_a_sign_out),
        site_test(other_sites_change_nothing_whatever_the_browser_adds),
        site_test(failed_sign_ins_are_held_back),
        front_test(cookie_is_secure_behind_a_listed_proxy_only),
        front_test(slow_stranger_holds_no_place),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
