/* An apply that a JWT started can finish. */
#include "backend/auth/oidc/jwt.h"
#include "backend/ledger/records/context.h"
#include "tests/support/oidc_site.h"
#include "tests/support/unit.h"

/* With the lock "mine" on dev/app, and a JWT that gives `status` anywhere else. */
static void assert_can_only_finish(struct oidc_site *fx, unsigned status)
{
    struct site *site = fx->site;

    assert_int_equal(oidc_site_whoami(fx), status);
    assert_int_equal(site_call(site, "GET", "/state/dev/other", NULL), status);
    assert_int_equal(site_call(site, "GET", "/v1/states/dev/app/-/versions", NULL), status);
    assert_int_equal(site_lock(site, "LOCK", "/state/dev/other", "new"), status);
    assert_int_equal(site_post(site, "/state/dev/app", 1, "l", "a"), status);
    assert_int_equal(site_post(site, "/state/dev/app?ID=mine", 1, "l", "a"), 200);
    assert_state(site, "/state/dev/app", 1, "l", "a");
    assert_int_equal(site_lock(site, "UNLOCK", "/state/dev/app", "mine"), 200);
    assert_int_equal(site_call(site, "GET", "/state/dev/app", NULL), status);
}

static void apply_outlasts_its_jwt(void **state)
{
    struct oidc_site *fx = *state;

    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    fx->site->time.now_ms += ISSUER_LIFETIME_MS + JWT_LEEWAY_MS;
    assert_can_only_finish(fx, 401);
}

static void apply_outlasts_its_key_on_a_node_that_never_saw_it(void **state)
{
    struct oidc_site *fx = *state;

    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    SCOPED_FREE char *holder = mem_strdup(fx->jwt);
    oidc_site_sign(fx, "{\"jti\":\"another\"}");
    json_array_clear(fx->issuer->keys);
    fx->site->time.now_ms += 2 * JWT_LEEWAY_MS;
    assert_int_equal(oidc_site_configure(fx, APP_RULE), ST_OK);

    assert_int_equal(site_call(fx->site, "GET", "/state/dev/app", NULL), 401);
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 1, "l", "a"), 401);
    assert_int_equal(site_lock(fx->site, "UNLOCK", "/state/dev/app", "mine"), 401);
    fx->site->token = holder;
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=other", 1, "l", "a"), 401);
    assert_can_only_finish(fx, 401);
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 2, "l", "b"), 401);
}

static void heartbeats_outlast_their_jwt_and_its_key(void **state)
{
    static const char heartbeat[] = "/v1/states/dev/app/-/heartbeat";
    struct oidc_site *fx = *state;
    SCOPED_FREE char *id = exec_id_new("dev/app");
    SCOPED(buf) bearer = {0};

    context_add_bearer(&(struct context){.exec = id}, fx->jwt, &bearer);
    fx->site->token = bearer.data;
    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    fx->site->time.now_ms += ISSUER_LIFETIME_MS + JWT_LEEWAY_MS;
    assert_int_equal(oidc_site_whoami(fx), 401);
    assert_int_equal(site_call(fx->site, "POST", heartbeat, NULL), 200);
    assert_member(fx->site, "lock", "mine");

    json_array_clear(fx->issuer->keys);
    assert_int_equal(oidc_site_configure(fx, APP_RULE), ST_OK);
    fx->site->token = bearer.data;
    assert_int_equal(site_call(fx->site, "POST", heartbeat, NULL), 200);
    assert_member(fx->site, "lock", "mine");
    assert_int_equal(site_call(fx->site, "DELETE", heartbeat, NULL), 200);
    assert_member(fx->site, "released.id", "mine");
    assert_int_equal(site_call(fx->site, "POST", heartbeat, NULL), 401);
}

static void apply_outlasts_its_issuer(void **state)
{
    struct oidc_site *fx = *state;

    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    fx->issuer->down = true;
    assert_int_equal(oidc_site_configure(fx, APP_RULE), ST_OK);
    assert_can_only_finish(fx, 503);
}

static void a_lock_planted_in_the_lock_service_lets_no_jwt_in(void **state)
{
    struct oidc_site *fx = *state;
    struct caller forger = {0};
    SCOPED(lock) lock = {0};

    assert_int_equal(site_post(fx->site, "/state/dev/app", 1, "l", "secret"), 200);
    oidc_site_sign_as(fx, ISSUER_P256_OTHER, "ES256", OIDC_HEADER, "{}");
    caller_set_expiry(&forger, 1, span_of(fx->jwt));

    SCOPED_FREE char *notes =
        mem_printf("{\"kind\":\"client\",\"fingerprint\":\"%s\",\"voucher\":\"%s\"}",
                   forger.fingerprint.text, forger.fingerprint.text);
    assert_int_equal(
        locks_take(fx->site->locks, (struct lock_key){"dev/app", "x"}, notes, 0, &lock, &fx->err),
        ST_OK);
    assert_int_equal(site_call(fx->site, "GET", "/state/dev/app", NULL), 401);
}

static void lock_does_not_outlast_the_rule_or_the_grace(void **state)
{
    struct oidc_site *fx = *state;

    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    json_array_clear(fx->issuer->keys);
    assert_int_equal(oidc_site_configure(fx, ""), ST_OK);
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 1, "l", "a"), 401);
    assert_int_equal(oidc_site_configure(fx, APP_RULE), ST_OK);
    fx->site->time.now_ms += ISSUER_LIFETIME_MS + JWT_LEEWAY_MS + SITE_GRACE_MS - 1;
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 1, "l", "a"), 200);
    fx->site->time.now_ms += 1;
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 2, "l", "b"), 401);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        oidc_test(apply_outlasts_its_jwt),
        oidc_test(apply_outlasts_its_key_on_a_node_that_never_saw_it),
        oidc_test(heartbeats_outlast_their_jwt_and_its_key),
        oidc_test(apply_outlasts_its_issuer),
        oidc_test(a_lock_planted_in_the_lock_service_lets_no_jwt_in),
        oidc_test(lock_does_not_outlast_the_rule_or_the_grace),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
