#include "backend/auth/oidc/key_cache.h"

#include <sched.h>

#include "base/wait_limit.h"
#include "tests/support/oidc_site.h"
#include "tests/support/unit.h"

static void sign_with_second_key(struct oidc_site *fx)
{
    oidc_site_sign_as(fx, ISSUER_P256_OTHER, "ES256", "{\"alg\":\"ES256\",\"kid\":\"two\"}", "{}");
}

static void rotation_is_followed_with_few_fetches(void **state)
{
    struct oidc_site *fx = *state;

    assert_int_equal(oidc_site_whoami(fx), 200);
    issuer_publish(fx->issuer, ISSUER_P256_OTHER, "two");
    sign_with_second_key(fx);
    for (int i = 0; i < 5; i++) {
        assert_turned_away(fx, 503, "Try again in 5 seconds");
    }
    assert_int_equal(fx->issuer->key_requests, 1);
    fx->site->time.now_ms += KEYS_MISS_PAUSE_MS;
    assert_int_equal(oidc_site_whoami(fx), 200);

    json_array_remove(fx->issuer->keys, 0);
    oidc_site_sign(fx, "{}");
    fx->site->time.now_ms += KEYS_FRESH_MS - 1;
    assert_int_equal(oidc_site_whoami(fx), 200);
    fx->site->time.now_ms += 1;
    assert_turned_away(fx, 401, "not signed with a key");
    assert_turned_away(fx, 401, "not signed with a key");
    assert_int_equal(fx->issuer->key_requests, 3);
}

static void outage_is_outlasted_for_a_while_and_is_never_a_401(void **state)
{
    struct oidc_site *fx = *state;

    assert_int_equal(oidc_site_whoami(fx), 200);
    fx->issuer->down = true;
    fx->site->time.now_ms += KEYS_USABLE_MS - 1;
    oidc_site_sign(fx, "{}");
    assert_int_equal(oidc_site_whoami(fx), 200);
    assert_int_equal(oidc_site_whoami(fx), 200);
    sign_with_second_key(fx);
    assert_turned_away(fx, 503, "status 502");
    assert_int_equal(mock_http_requests(fx->issuer->mock), 3);

    fx->site->time.now_ms += 1;
    oidc_site_sign(fx, "{}");
    assert_turned_away(fx, 503, "issuer ci: the JWT cannot be checked for now");
    fx->issuer->down = false;
    fx->site->time.now_ms += KEYS_MISS_PAUSE_MS;
    assert_int_equal(oidc_site_whoami(fx), 200);
}

static void discovery_is_checked_and_can_be_skipped(void **state)
{
    struct oidc_site *fx = *state;
    SCOPED_FREE char *direct = mem_printf("jwks_url = %s/keys\n" APP_RULE, fx->issuer->url);
    SCOPED_FREE char *not_keys =
        mem_printf("jwks_url = %s/.well-known/openid-configuration\n" APP_RULE, fx->issuer->url);
    SCOPED_FREE char *with_user =
        mem_printf("http://user@%s/keys", fx->issuer->url + strlen("http://"));

    doc_set_text(fx->issuer->discovery, "jwks_uri", with_user);
    assert_turned_away(fx, 503, "no https:// jwks_uri");
    doc_set_text(fx->issuer->discovery, "issuer", "another");
    fx->site->time.now_ms += KEYS_MISS_PAUSE_MS;
    assert_turned_away(fx, 503, "as its issuer");
    assert_int_equal(oidc_site_configure(fx, not_keys), ST_OK);
    assert_turned_away(fx, 503, "not a JSON key set");
    assert_int_equal(oidc_site_configure(fx, direct), ST_OK);
    assert_int_equal(oidc_site_whoami(fx), 200);
}

static void *verify_on_thread(void *self)
{
    struct oidc_site *fx = self;
    SCOPED(caller) caller = {0};
    struct error err;

    return fx->site->jwt.verify(fx->oidc, span_of(fx->jwt), &caller, &err) == ST_OK ? fx : NULL;
}

static void callers_share_one_fetch_and_known_keys_do_not_wait_for_it(void **state)
{
    struct oidc_site *fx = *state;
    pthread_t threads[8];
    void *result = NULL;

    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, verify_on_thread, fx), 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    assert_int_equal(fx->issuer->key_requests, 1);

    SCOPED_FREE char *direct = mem_printf("jwks_url = %s/keys\n" APP_RULE, fx->issuer->url);
    assert_int_equal(oidc_site_configure(fx, direct), ST_OK);
    assert_int_equal(oidc_site_whoami(fx), 200);
    fx->site->time.now_ms += KEYS_FRESH_MS;
    pthread_mutex_lock(&fx->issuer->mutex);
    assert_int_equal(pthread_create(&threads[0], NULL, verify_on_thread, fx), 0);
    while (fx->issuer->key_requests < 3) {
        sched_yield();
    }
    unsigned status = oidc_site_whoami(fx);
    int still_fetching = pthread_tryjoin_np(threads[0], NULL);
    pthread_mutex_unlock(&fx->issuer->mutex);
    assert_int_not_equal(still_fetching, 0);
    pthread_join(threads[0], &result);
    assert_int_equal(status, 200);
    assert_int_equal(fx->issuer->key_requests, 3);
}

struct crowd {
    struct oidc_site *fx;
    atomic_int ended;
    atomic_int turned_away;
};

static void *verify_in_crowd(void *self)
{
    struct crowd *crowd = self;
    struct jwt_verifier verifier = oidc_verifier(crowd->fx->oidc);
    SCOPED(caller) caller = {0};
    struct error err;

    if (verifier.verify(verifier.self, span_of(crowd->fx->jwt), &caller, &err) != ST_OK) {
        crowd->turned_away += strstr(err.message, "too many") != NULL;
    }
    crowd->ended++;
    return NULL;
}

static void only_so_many_wait_for_a_silent_issuer(void **state)
{
    struct crowd crowd = {.fx = *state};
    pthread_t threads[WAIT_LIMIT_CALLERS + 2];

    pthread_mutex_lock(&crowd.fx->issuer->mutex);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, verify_in_crowd, &crowd), 0);
    }
    while (crowd.ended == 0) {
        sched_yield();
    }
    pthread_mutex_unlock(&crowd.fx->issuer->mutex);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    assert_true(crowd.turned_away > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        oidc_test(rotation_is_followed_with_few_fetches),
        oidc_test(outage_is_outlasted_for_a_while_and_is_never_a_401),
        oidc_test(discovery_is_checked_and_can_be_skipped),
        oidc_test(callers_share_one_fetch_and_known_keys_do_not_wait_for_it),
        oidc_test(only_so_many_wait_for_a_silent_issuer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
