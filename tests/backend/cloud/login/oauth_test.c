#include "backend/auth/logins.h"
#include "tests/support/site_login.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define DISCOVERY "/.well-known/terraform.json"
#define AUTHORIZE "/v1/authorize?" LOGIN_QUERY

static struct site_text sign_in_ann(struct site *site)
{
    return site_sign_in(site, site_token_new(site, "ann", "write:dev/*", NULL).text);
}

static void code_from_one_node_is_traded_on_another_and_only_once(void **state)
{
    struct site *site = *state;
    struct site_text cookie = sign_in_ann(site);

    assert_int_equal(site_browse(site, cookie.text, "GET", AUTHORIZE, NULL), 200);
    assert_member(site, "actor", "ann");
    assert_member(site, "grants", "[\"write:dev/*\"]");
    assert_reads(site, "/v1/audit?kind=login_approve", "entries.#", "0");

    struct site_text code = site_login_approve(site, cookie);
    assert_int_equal(site_call_as(site, code.text, "GET", "/v1/whoami", NULL), 401);
    assert_reads(site, "/v1/logins", "logins.#", "0");
    site_switch(site);
    assert_int_equal(site_login_trade(site, "", code.text), 200);
    assert_member(site, "token_type", "bearer");
    assert_member(site, "expires_in", "86400");
    struct site_text token = site_member(site, "access_token");

    /* This node still remembers the code as good. */
    site_switch(site);
    assert_refused(site, site_login_trade(site, "", code.text), 400, "invalid_grant");
    assert_refused(site, site_login_trade(site, "", token.text), 400, "invalid_grant");
    assert_int_equal(site_call_as(site, token.text, "GET", "/api/v2/account/details", NULL), 200);
    assert_member(site, "data.attributes.username", "ann");
    assert_int_equal(site_call_as(site, NULL, "GET", "/api/v2/account/details", NULL), 401);
}

struct rival {
    struct site *site;
    struct site_text code;
};

static void trade_on_the_other_node(void *self)
{
    struct rival *rival = self;

    site_switch(rival->site);
    assert_int_equal(site_login_trade(rival->site, "", rival->code.text), 200);
    site_switch(rival->site);
}

static void two_trades_at_once_make_one_token(void **state)
{
    struct site *site = *state;
    struct rival rival = {site, site_login_approve(site, sign_in_ann(site))};

    site->faults.interrupt_at = "create";
    site->faults.interrupt = trade_on_the_other_node;
    site->faults.self = &rival;
    assert_refused(site, site_login_trade(site, "", rival.code.text), 400, "invalid_grant");
    assert_reads(site, "/v1/audit?kind=login_create", "entries.#", "1");
}

static void code_expires_and_ends_with_its_parent(void **state)
{
    struct site *site = *state;
    struct site_text cookie = sign_in_ann(site);
    struct site_text code = site_login_approve(site, cookie);

    site->time.now_ms += LOGIN_CODE_MS;
    assert_refused(site, site_login_trade(site, "", code.text), 400, "invalid_grant");
    code = site_login_approve(site, cookie);
    site_token_revoke(site, "ann");
    assert_refused(site, site_login_trade(site, "", code.text), 400, "invalid_grant");
}

static void wrong_trade_is_refused_and_leaves_the_code_to_its_client(void **state)
{
    static const char *const cases[][2] = {
        {"code_verifier=" LOGIN_VERIFIER "x", "invalid_grant"},
        {"code_verifier=" LOGIN_CHALLENGE, "invalid_grant"},
        {"code_verifier=", "invalid_request"},
        {"redirect_uri=http://localhost:23901/login", "invalid_grant"},
        {"redirect_uri=", "invalid_grant"},
        {"code=", "invalid_grant"},
        {"code=tfl_000000000000000000000000000000000000000000000000_code", "invalid_grant"},
        {"client_id=other", "invalid_client"},
        {"grant_type=password", "unsupported_grant_type"},
        {"x=%zz", "invalid_request"},
        {"x=%00", "invalid_request"},
    };
    struct site *site = *state;
    struct site_text code = site_login_approve(site, sign_in_ann(site));
    SCOPED_FREE char *padding = mem_printf("x=%5000d", 0);

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(site, site_login_trade(site, cases[i][0], code.text), 400, cases[i][1]);
        assert_string_not_equal(site_member(site, "error_description").text, "(none)");
    }
    assert_refused(site, site_login_trade(site, padding, code.text), 413, "invalid_request");
    assert_refused(site, site_browse(site, "", "POST", "/oauth/token", NULL), 400,
                   "invalid_client");
    assert_int_equal(site_login_trade(site, "", code.text), 200);
}

static void link_that_no_client_made_gets_no_offer_and_no_code(void **state)
{
    SCOPED_FREE char *long_state = mem_printf("state=%0257d", 0);
    const char *const cases[] = {
        "redirect_uri=http://localhost:23899/login",
        "redirect_uri=http://localhost:23911/login",
        "redirect_uri=http://localhost:023900/login",
        "redirect_uri=https://localhost:23900/login",
        "redirect_uri=http://localhost:23900/login/",
        "redirect_uri=http://localhost:23900/login%3Fx",
        "redirect_uri=http://localhost:23900@other.test/login",
        "redirect_uri=http://localhost.other.test:23900/login",
        "redirect_uri=javascript:1",
        "redirect_uri=",
        "client_id=other",
        "response_type=token",
        "code_challenge_method=plain",
        "code_challenge=",
        "code_challenge=c2hvcnQ",
        "state=",
        long_state,
    };
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED_FREE char *target = mem_printf("/v1/authorize?%s&%s", cases[i], LOGIN_QUERY);

        assert_refused(site, site_call(site, "GET", target, NULL), 400, "bad_request");
        assert_refused(site, site_call(site, "POST", target, NULL), 400, "bad_request");
    }
    assert_refused(site, site_call(site, "POST", "/v1/authorize", NULL), 400, "bad_request");
    assert_reads(site, "/v1/audit?kind=login_approve", "entries.#", "0");

    assert_int_equal(site_call(site, "POST",
                               "/v1/authorize?redirect_uri=http://localhost:23910/login"
                               "&state=a%26code%3Db%23&" LOGIN_QUERY,
                               NULL),
                     200);
    assert_contains(site_member(site, "redirect").text, "_code&state=a%26code%3Db%23");
}

static void another_site_cannot_approve_or_make_a_token(void **state)
{
    static const char *const targets[] = {AUTHORIZE, "/v1/logins"};
    struct site *site = *state;
    struct site_text cookie = sign_in_ann(site);
    SCOPED_FREE char *foreign = mem_printf("Sec-Fetch-Site: cross-site\n%s", cookie.text);

    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        assert_int_equal(site_browse(site, foreign, "POST", targets[i], NULL), 403);
        assert_int_equal(site_browse(site, cookie.text + strlen(PAGE), "POST", targets[i], NULL),
                         401);
    }
    assert_reads(site, "/v1/audit?kind=login_approve,login_create", "entries.#", "0");
}

static void with_pasting_there_is_no_code_flow(void **state)
{
    struct site *site = *state;
    struct site_text code = site_login_approve(site, sign_in_ann(site));

    assert_int_equal(site_call_as(site, NULL, "GET", DISCOVERY, NULL), 200);
    assert_contains(buf_text(&site->answer.body), "\"ports\":[23900,23910]");
    site->api_options.login_by_paste = true;
    site_restart(site);
    assert_int_equal(site_call_as(site, NULL, "GET", DISCOVERY, NULL), 200);
    assert_null(json_object_get(site->json, "login.v1"));
    assert_refused(site, site_call(site, "POST", AUTHORIZE, NULL), 403, "forbidden");
    assert_refused(site, site_login_trade(site, "", code.text), 403, "invalid_client");
    assert_int_equal(site_call(site, "POST", "/v1/logins", NULL), 200);
}

static void failing_store_spends_no_code_and_tells_a_stranger_nothing(void **state)
{
    struct site *site = *state;
    struct site_text code = site_login_approve(site, sign_in_ann(site));

    site_restart(site);
    site->faults.down[FAULTY_STORE] = true;
    assert_refused(site, site_login_trade(site, "", code.text), 503, "temporarily_unavailable");
    assert_contains(site_member(site, "error_description").text, "log has the cause");
    site->faults.down[FAULTY_STORE] = false;
    assert_int_equal(site_login_trade(site, "", code.text), 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(code_from_one_node_is_traded_on_another_and_only_once),
        site_test(two_trades_at_once_make_one_token),
        site_test(code_expires_and_ends_with_its_parent),
        site_test(wrong_trade_is_refused_and_leaves_the_code_to_its_client),
        site_test(link_that_no_client_made_gets_no_offer_and_no_code),
        site_test(another_site_cannot_approve_or_make_a_token),
        site_test(with_pasting_there_is_no_code_flow),
        site_test(failing_store_spends_no_code_and_tells_a_stranger_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
