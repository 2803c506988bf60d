#include "backend/auth/logins.h"

#include "backend/auth/tokens.h"
#include "backend/journal/journal.h"
#include "base/units.h"
#include "tests/support/site_login.h"
#include "tests/support/site_token.h"
#include "tests/support/unit.h"

#define APP "/state/dev/app"
#define DAY_MS INT64_C(86400000)

struct made {
    struct site_text secret;
    struct site_text name;
};

static struct made make(struct site *site, const char *parent)
{
    assert_int_equal(site_call_as(site, parent, "POST", "/v1/logins", NULL), 200);
    return (struct made){site_member(site, "secret"), site_member(site, "name")};
}

static unsigned whoami(struct site *site, struct site_text secret)
{
    return site_call_as(site, secret.text, "GET", "/v1/whoami", NULL);
}

static unsigned revoke_as(struct site *site, const char *token, struct made login)
{
    SCOPED_FREE char *target = mem_printf("/v1/logins/%s?reason=lost", login.name.text);

    return site_call_as(site, token, "DELETE", target, NULL);
}

static void login_acts_as_its_person_and_no_further(void **state)
{
    struct site *site = *state;
    struct site_text ann = site_token_new(site, "ann", "plan:dev/*", NULL);
    struct made login = make(site, ann.text);

    assert_int_equal(whoami(site, login.secret), 200);
    assert_member(site, "actor", "ann");
    assert_member(site, "kind", "login");
    assert_member(site, "login", login.name.text);
    site->token = login.secret.text;
    assert_int_equal(site_post(site, APP, 1, "first", "x"), 403);
    assert_int_equal(site_call(site, "GET", "/state/prod/app", NULL), 403);

    /* The role plan releases only its own lock. */
    assert_int_equal(site_lock_for_plan(site, "LOCK", APP, "a"), 200);
    site->token = ann.text;
    assert_int_equal(site_lock_for_plan(site, "UNLOCK", APP, "a"), 200);
}

static void history_names_the_person_and_the_login(void **state)
{
    struct site *site = *state;
    struct made login = make(site, site_token_new(site, "ann", "write:dev/*", NULL).text);

    site->token = login.secret.text;
    assert_int_equal(site_post(site, APP, 1, "first", "x"), 200);
    assert_reads(site, "/v1/states/dev/app/-/versions", "versions.0.actor", "ann");
    assert_member(site, "versions.0.login", login.name.text);
}

static void login_outlasts_the_session_but_not_its_lifetime(void **state)
{
    struct site *site = *state;
    struct site_text cookie = site_sign_in(site, site_token_new(site, "ann", "read:*", "2d").text);
    int64_t end_ms = site->time.now_ms + SITE_LOGIN_MS;
    struct site_text secret = site_login(site, cookie);

    assert_int_equal(site_browse(site, cookie.text, "DELETE", "/v1/session", NULL), 200);
    site->time.now_ms = end_ms - 1000;
    assert_int_equal(whoami(site, secret), 200);
    site->time.now_ms = end_ms + 1000;
    assert_int_equal(whoami(site, secret), 401);
    assert_contains(site_member(site, "message").text, "login` again");
    assert_reads(site, "/v1/logins", "logins.0.status", "expired");

    site->time.now_ms += 31 * DAY_MS;
    struct made later = make(site, SITE_TOKEN);
    assert_reads(site, "/v1/logins", "logins.#", "1");
    assert_member(site, "logins.0.name", later.name.text);
}

static void login_expires_with_its_token_and_may_finish_its_apply(void **state)
{
    struct site *site = *state;
    struct site_text ann = site_token_new(site, "ann", "write:dev/*", "1m");
    struct site_text secret = site_login(site, site_sign_in(site, ann.text));

    site->token = secret.text;
    assert_int_equal(site_lock(site, "LOCK", APP, "a"), 200);
    site->time.now_ms += 60000;
    assert_int_equal(whoami(site, secret), 401);
    assert_int_equal(site_call_as(site, ann.text, "POST", "/v1/logins", NULL), 401);
    assert_int_equal(site_post(site, APP "?ID=a", 1, "first", "x"), 200);
    assert_int_equal(site_lock(site, "UNLOCK", APP, "a"), 200);
    assert_int_equal(site_lock(site, "LOCK", APP, "b"), 401);
}

static void login_ends_with_its_token_though_the_name_comes_back(void **state)
{
    struct site *site = *state;
    struct made login = make(site, site_token_new(site, "ann", "read:*", NULL).text);

    site_token_revoke(site, "ann");
    site_token_new(site, "ann", "read:*", NULL);
    assert_int_equal(whoami(site, login.secret), 401);
    assert_reads(site, "/v1/logins", "logins.#", "0");
}

static void admins_login_ends_when_that_token_is_changed(void **state)
{
    struct site *site = *state;
    struct site_text traded = site_login(site, site_sign_in(site, SITE_TOKEN));
    struct made pasted = make(site, SITE_TOKEN);
    struct made anns = make(site, site_token_new(site, "ann", "read:*", NULL).text);

    site_restart(site);
    assert_int_equal(whoami(site, traded), 200);
    assert_int_equal(whoami(site, pasted.secret), 200);
    assert_member(site, "actor", "admin");
    site->admin_token = "another-admin-token-0123456789abcdef";
    site_restart(site);
    assert_int_equal(whoami(site, traded), 401);
    assert_int_equal(whoami(site, pasted.secret), 401);
    assert_int_equal(whoami(site, anns.secret), 200);
}

static void login_from_an_open_server_opens_nothing_once_it_is_closed(void **state)
{
    struct site *site = *state;

    site->admin_token = NULL;
    site_restart(site);
    struct site_text secret = site_login(site, (struct site_text){PAGE});
    site->admin_token = SITE_TOKEN;
    site_restart(site);
    assert_int_equal(whoami(site, secret), 401);
}

static void login_follows_its_certificates_grants_and_expiry(void **state)
{
    struct site *site = *state;
    json_auto_t *certificates = json_object();
    SCOPED(caller) person = {0};
    struct client_certificate shown = {"ann", "digest", site->time.now_ms + 5000};
    struct login_request request = {&person, "ann", {.name = person.actor}, DAY_MS, NULL};
    json_auto_t *login = NULL;
    struct error err;

    json_object_set_new(certificates, "ann", json_pack("[s]", "write:*"));
    site->certificates = certificates;
    site_restart(site);
    assert_int_equal(
        auth_identify(site->node.auth, &(struct credentials){.certificate = &shown}, &person, &err),
        ST_OK);
    assert_int_equal(logins_create(site->node.auth, &request, &login, &err), ST_OK);

    site->token = doc_text(login, "secret", "");
    assert_reads(site, "/v1/whoami", "actor", "cert:ann");
    assert_member(site, "expires", units_time(shown.expires_ms).text);
    json_object_clear(certificates);
    assert_int_equal(site_call(site, "GET", "/v1/whoami", NULL), 401);
    json_object_set_new(certificates, "ann", json_pack("[s]", "read:a"));
    assert_reads(site, "/v1/whoami", "grants", "[\"read:a\"]");
}

static void login_makes_no_further_credential(void **state)
{
    struct site *site = *state;
    struct made login = make(site, SITE_TOKEN);
    SCOPED_FREE char *sign_in = mem_printf("{\"token\":\"%s\"}", login.secret.text);
    const char *const attempts[][2] = {
        {"/v1/logins", NULL},
        {"/v1/authorize?" LOGIN_QUERY, NULL},
        {"/v1/tokens", "{\"name\":\"forever\",\"grants\":[\"admin:*\"]}"},
        {"/v1/session", sign_in},
    };

    site->token = login.secret.text;
    for (size_t i = 0; i < COUNT_OF(attempts); i++) {
        assert_refused(site, site_call(site, "POST", attempts[i][0], attempts[i][1]), 403,
                       "forbidden");
    }
    assert_reads(site, "/v1/audit", "entries.#", "1");
}

static void people_see_and_revoke_their_own_and_admins_all(void **state)
{
    struct site *site = *state;
    struct site_text ann = site_token_new(site, "ann", "outputs:a", NULL);
    struct site_text bob = site_token_new(site, "bob", "admin:dev/*", NULL);
    struct made anns = make(site, ann.text);
    struct made bobs = make(site, bob.text);

    assert_reads(site, "/v1/logins", "logins.#", "2");
    assert_null(strstr(buf_text(&site->answer.body), "secret"));
    assert_reads(site, "/v1/tokens", "tokens.#", "2");
    assert_int_equal(site_call_as(site, bob.text, "GET", "/v1/logins", NULL), 200);
    assert_member(site, "logins.#", "1");
    assert_member(site, "logins.0.name", bobs.name.text);
    assert_refused(site, revoke_as(site, bob.text, anns), 404, "no_token");

    site_switch(site);
    assert_int_equal(whoami(site, anns.secret), 200);
    site_switch(site);
    assert_int_equal(revoke_as(site, ann.text, anns), 200);
    assert_int_equal(whoami(site, anns.secret), 401);
    assert_refused(site, revoke_as(site, ann.text, anns), 404, "no_token");
    site_switch(site);
    site->time.now_ms += 2000;
    assert_int_equal(whoami(site, anns.secret), 401);

    assert_int_equal(revoke_as(site, SITE_TOKEN, bobs), 200);
    assert_int_equal(whoami(site, bobs.secret), 401);
    assert_int_equal(whoami(site, bob), 200);
    assert_reads(site, "/v1/audit?kind=login_create,login_revoke", "entries.#", "4");
    assert_member(site, "entries.0.actor", "admin");
    assert_member(site, "entries.0.person", "bob");
    assert_member(site, "entries.0.reason", "lost");
    assert_null(strstr(buf_text(&site->answer.body), "sha256"));
}

static void person_has_a_bounded_number_of_logins(void **state)
{
    struct site *site = *state;
    struct site_text ann = site_token_new(site, "ann", "read:*", NULL);

    /* Over midnight, so that the day's limit is not the cause. */
    site->time.now_ms += DAY_MS - 60000;
    for (int i = 0; i < LOGINS_PER_PERSON_MAX; i++) {
        make(site, ann.text);
    }
    site->time.now_ms += 60000;
    assert_refused(site, site_call_as(site, ann.text, "POST", "/v1/logins", NULL), 409,
                   "too_many_logins");
    assert_refused(site, site_call_as(site, ann.text, "POST", "/v1/authorize?" LOGIN_QUERY, NULL),
                   409, "too_many_logins");
    assert_contains(site_member(site, "message").text, "Revoke one");
    make(site, SITE_TOKEN);
    site->time.now_ms += SITE_LOGIN_MS;
    make(site, ann.text);
}

static void make_and_revoke(struct site *site, const char *parent, int count)
{
    for (int i = 0; i < count; i++) {
        assert_int_equal(revoke_as(site, parent, make(site, parent)), 200);
    }
}

static void revoked_logins_count_for_their_day_on_any_node(void **state)
{
    struct site *site = *state;
    struct site_text ann = site_token_new(site, "ann", "read:*", NULL);

    make_and_revoke(site, ann.text, LOGINS_PER_DAY_MAX - 2);
    site_login(site, site_sign_in(site, ann.text));
    struct made last = make(site, ann.text);
    site_restart(site);
    assert_int_equal(revoke_as(site, ann.text, last), 200);
    assert_refused(site, site_call_as(site, ann.text, "POST", "/v1/logins", NULL), 409,
                   "too_many_logins");
    assert_contains(site_member(site, "message").text, "after midnight UTC");
    assert_refused(site, site_call_as(site, ann.text, "POST", "/v1/authorize?" LOGIN_QUERY, NULL),
                   409, "too_many_logins");
    make(site, SITE_TOKEN);
    site->time.now_ms += DAY_MS;
    make(site, ann.text);
}

static unsigned calls_of_a_cold_check(struct site *site, struct site_text secret, unsigned status)
{
    site_restart(site);
    unsigned before = site->faults.store_calls;
    assert_int_equal(whoami(site, secret), status);
    return site->faults.store_calls - before;
}

static void cold_node_skips_what_has_expired(void **state)
{
    struct site *site = *state;

    for (int i = 0; i < 60; i++) {
        make(site, SITE_TOKEN);
    }
    site->time.now_ms += SITE_LOGIN_MS + 31 * DAY_MS;
    struct made fresh = make(site, SITE_TOKEN);
    assert_in_range(calls_of_a_cold_check(site, fresh.secret, 200), 1, 15);

    make(site, SITE_TOKEN);
    site_flip_bit(site, "system/logins/0000000062.zst", 2);
    assert_in_range(calls_of_a_cold_check(site, fresh.secret, 401), 1, 15);
}

static void cold_node_knows_logins_from_when_the_lifetime_was_longer(void **state)
{
    struct site *site = *state;
    struct caller admin = {.kind = CALLER_ADMIN, .actor = "admin"};
    struct login_request request = {&admin, NULL, {.name = "admin"}, 365 * DAY_MS, NULL};
    json_auto_t *login = NULL;
    SCOPED(grants) grants = {0};
    struct error err;

    assert_int_equal(grants_add(&grants, "read:*", &err), ST_OK);
    admin.grants = grants;
    make(site, SITE_TOKEN);
    assert_int_equal(logins_create(site->node.auth, &request, &login, &err), ST_OK);
    for (int i = 0; i < 3; i++) {
        site->time.now_ms += 100 * DAY_MS;
        make(site, SITE_TOKEN);
        site_restart(site);
        assert_int_equal(
            site_call_as(site, doc_text(login, "secret", ""), "GET", "/v1/whoami", NULL), 200);
    }
}

static void journal_that_names_no_start_is_read_whole(void **state)
{
    struct site *site = *state;
    struct made login = make(site, SITE_TOKEN);
    struct journals *journals = journals_new(site->store, &site->time.clock, 0);
    json_auto_t *fields = json_pack("{ssss}", "kind", "login_revoke", "name", "login-other");
    SCOPED(entry) head = {0};
    SCOPED(entry) appended = {0};
    struct error err;

    assert_int_equal(journal_head(journals, "system/logins", &head, &err), ST_OK);
    assert_int_equal(
        journal_append(journals, "system/logins", &head, fields, NULL, &appended, &err), ST_OK);
    journals_free(journals);
    site_restart(site);
    assert_int_equal(whoami(site, login.secret), 200);
}

static void request_cannot_widen_a_login_or_carry_odd_text(void **state)
{
    SCOPED_FREE char *too_long = mem_printf("{\"description\":\"%201d\"}", 0);
    const char *const bodies[] = {
        "{\"grants\":[\"admin:*\"]}",
        "{\"expires_in\":\"365d\"}",
        "{\"description\":1}",
        "{\"description\":\"a\\nb\"}",
        too_long,
    };
    struct site *site = *state;

    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        assert_refused(site, site_call(site, "POST", "/v1/logins", bodies[i]), 400, "bad_request");
    }
    assert_int_equal(site_call(site, "POST", "/v1/logins", "{\"description\":\"desk\"}"), 200);
    assert_reads(site, "/v1/logins", "logins.0.description", "desk");
}

static void damage_that_may_hide_a_revocation_ends_only_earlier_logins(void **state)
{
    struct site *site = *state;
    struct made earlier = make(site, SITE_TOKEN);

    assert_int_equal(revoke_as(site, SITE_TOKEN, earlier), 200);
    struct made later = make(site, SITE_TOKEN);
    site_flip_bit(site, "system/logins/0000000002.zst", 2);
    site_restart(site);
    assert_int_equal(whoami(site, earlier.secret), 401);
    assert_int_equal(whoami(site, later.secret), 200);

    site->faults.down[FAULTY_STORE] = true;
    site->time.now_ms += 2000;
    assert_int_equal(whoami(site, later.secret), 503);
}

static void secret_is_in_neither_store_nor_log(void **state)
{
    struct site *site = *state;
    struct made login = make(site, SITE_TOKEN);
    SCOPED(store_object) object = {0};
    struct error err;

    assert_int_equal(
        store_get(site->store, "system/logins/0000000001.zst", STORE_WHOLE, &object, &err), ST_OK);
    struct span stored = buf_span(&object.bytes);
    assert_non_null(memmem(stored.data, stored.len, login.name.text, strlen(login.name.text)));
    assert_null(memmem(stored.data, stored.len, login.secret.text + strlen("tfl_"), 48));
    tokens_mask_secrets(login.secret.text);
    assert_string_equal(login.secret.text,
                        "tfl_************************************************_login");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(login_acts_as_its_person_and_no_further),
        site_test(history_names_the_person_and_the_login),
        site_test(login_outlasts_the_session_but_not_its_lifetime),
        site_test(login_expires_with_its_token_and_may_finish_its_apply),
        site_test(login_ends_with_its_token_though_the_name_comes_back),
        site_test(admins_login_ends_when_that_token_is_changed),
        site_test(login_from_an_open_server_opens_nothing_once_it_is_closed),
        site_test(login_follows_its_certificates_grants_and_expiry),
        site_test(login_makes_no_further_credential),
        site_test(people_see_and_revoke_their_own_and_admins_all),
        site_test(person_has_a_bounded_number_of_logins),
        site_test(revoked_logins_count_for_their_day_on_any_node),
        site_test(cold_node_skips_what_has_expired),
        site_test(cold_node_knows_logins_from_when_the_lifetime_was_longer),
        site_test(journal_that_names_no_start_is_read_whole),
        site_test(request_cannot_widen_a_login_or_carry_odd_text),
        site_test(damage_that_may_hide_a_revocation_ends_only_earlier_logins),
        site_test(secret_is_in_neither_store_nor_log),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
