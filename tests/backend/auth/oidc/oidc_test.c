#include "backend/auth/oidc/oidc.h"

#include <sched.h>

#include "backend/auth/oidc/key_cache.h"
#include "backend/auth/oidc/rule.h"
#include "base/file.h"
#include "base/lobby.h"
#include "base/text.h"
#include "tests/support/issuer.h"
#include "tests/support/site.h"
#include "tests/support/unit.h"

#define HEADER "{\"alg\":\"ES256\",\"kid\":\"one\"}"
#define RULE "[rule r]\nissuer = ci\n"
#define APP_RULE RULE "claim.repository = acme/app\ngrant = write:dev/*\n"

struct fixture {
    struct site *site;
    struct issuer *issuer;
    struct settings settings;
    struct oidc *oidc;
    char *jwt;
    struct error err;
};

/* Restarts the node with this settings file. */
static enum status load(struct fixture *fx, const char *text)
{
    SCOPED_FREE char *path = site_path(fx->site, "test.ini");

    oidc_free(fx->oidc);
    fx->oidc = NULL;
    settings_release(&fx->settings);
    settings_init(&fx->settings);
    assert_int_equal(file_replace(path, fx->site->folder, span_of(text), &fx->err), ST_OK);
    assert_int_equal(
        settings_set(&fx->settings, setting_find("config"), SOURCE_FLAG, path, &fx->err), ST_OK);
    if (settings_load(&fx->settings, 0, &fx->err) != ST_OK ||
        oidc_new(&fx->settings, &fx->site->time.clock, &fx->oidc, &fx->err) != ST_OK) {
        return ST_INVALID;
    }
    fx->site->jwt = oidc_verifier(fx->oidc);
    site_restart(fx->site);
    return ST_OK;
}

/* `rest` starts on line 4, within the issuer's section. */
static enum status configure(struct fixture *fx, const char *rest)
{
    SCOPED_FREE char *text = mem_printf("[issuer ci]\nurl = %s\naudience = " ISSUER_AUDIENCE "\n%s",
                                        fx->issuer->url, rest);

    return load(fx, text);
}

/* Makes the site send a new JWT. `changes` is a JSON object, in which null removes a claim. */
static void sign_as(struct fixture *fx, enum issuer_key key, const char *algorithm,
                    const char *header, const char *changes)
{
    json_auto_t *claims = issuer_claims(fx->issuer, fx->site->time.now_ms);
    json_auto_t *changed = doc_parse(span_of(changes));
    const char *name = NULL;
    json_t *value = NULL;

    assert_non_null(changed);
    json_object_foreach (changed, name, value) {
        json_object_set(claims, name, value);
        if (json_is_null(value)) {
            json_object_del(claims, name);
        }
    }
    free(fx->jwt);
    fx->site->token = fx->jwt = issuer_sign(key, algorithm, header, claims);
}

static void sign(struct fixture *fx, const char *changes)
{
    sign_as(fx, ISSUER_P256, "ES256", HEADER, changes);
}

static void sign_with_second_key(struct fixture *fx)
{
    sign_as(fx, ISSUER_P256_OTHER, "ES256", "{\"alg\":\"ES256\",\"kid\":\"two\"}", "{}");
}

static unsigned whoami(struct fixture *fx)
{
    issuer_take_turn(fx->issuer);
    unsigned status = site_call(fx->site, "GET", "/v1/whoami", NULL);
    issuer_take_turn(fx->issuer);
    return status;
}

static void assert_turned_away(struct fixture *fx, unsigned status, const char *reason)
{
    unsigned got = whoami(fx);
    const char *body = buf_text(&fx->site->answer.body);

    assert_contains(body, reason);
    assert_int_equal(got, status);
    assert_null(strstr(body, "eyJ"));
}

static int setup(void **state)
{
    struct fixture *fx = mem_alloc(sizeof(*fx));

    site_setup(state);
    fx->site = *state;
    *state = fx;
    fx->issuer = issuer_start();
    issuer_publish(fx->issuer, ISSUER_P256, "one");
    assert_int_equal(configure(fx, APP_RULE), ST_OK);
    sign(fx, "{}");
    return 0;
}

static int teardown(void **state)
{
    struct fixture *fx = *state;

    *state = fx->site;
    site_teardown(state);
    oidc_free(fx->oidc);
    settings_release(&fx->settings);
    issuer_stop(fx->issuer);
    free(fx->jwt);
    free(fx);
    return 0;
}

static void jwt_writes_within_its_grants_under_its_subject(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(mock_http_requests(fx->issuer->mock), 0);
    assert_int_equal(site_post(fx->site, "/state/dev/app", 1, "l", "a"), 200);
    assert_int_equal(site_post(fx->site, "/state/prod/app", 1, "l", "a"), 403);
    assert_reads(fx->site, "/v1/states/dev/app/-/versions", "versions.0.actor",
                 "oidc:ci:" ISSUER_SUBJECT);
    assert_int_equal(fx->issuer->key_requests, 1);
}

static void every_algorithm_verifies_and_notices_a_change(void **state)
{
    static const struct {
        const char *name;
        enum issuer_key key;
    } rows[] = {{"RS256", ISSUER_RSA},    {"RS384", ISSUER_RSA},  {"RS512", ISSUER_RSA},
                {"PS256", ISSUER_RSA},    {"PS384", ISSUER_RSA},  {"PS512", ISSUER_RSA},
                {"ES256", ISSUER_P256},   {"ES384", ISSUER_P384}, {"ES512", ISSUER_P521},
                {"EdDSA", ISSUER_ED25519}};
    struct fixture *fx = *state;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        issuer_publish(fx->issuer, rows[i].key, rows[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        SCOPED_FREE char *header =
            mem_printf("{\"alg\":\"%s\",\"kid\":\"%s\"}", rows[i].name, rows[i].name);

        sign_as(fx, rows[i].key, rows[i].name, header, "{}");
        assert_int_equal(whoami(fx), 200);
        SCOPED_FREE char *longer = mem_printf("%sAAAA", fx->jwt);
        fx->site->token = longer;
        assert_turned_away(fx, 401, "signature is wrong");
        char *late = fx->jwt + strlen(fx->jwt) - 10;
        *late = *late == 'A' ? 'B' : 'A';
        fx->site->token = fx->jwt;
        assert_turned_away(fx, 401, "signature is wrong");
    }
    sign_as(fx, ISSUER_RSA, "RS256", "{\"alg\":\"RS256\"}", "{}");
    assert_int_equal(whoami(fx), 200);
}

/* The site's clock stands at 1767225600. */
static void each_claim_is_checked(void **state)
{
    static const char *const rows[][2] = {
        {"{\"iss\":\"http://127.0.0.1:1\"}", "issuer (iss)"},
        {"{\"iss\":null}", "issuer (iss)"},
        {"{\"aud\":\"" ISSUER_AUDIENCE "/\"}", "audience (aud)"},
        {"{\"aud\":[\"other\",7]}", "audience (aud)"},
        {"{\"aud\":null}", "audience (aud)"},
        {"{\"aud\":[\"other\",\"" ISSUER_AUDIENCE "\"]}", NULL},
        {"{\"sub\":null}", "subject (sub)"},
        {"{\"exp\":null}", "no expiry (exp)"},
        {"{\"exp\":0}", "no expiry (exp)"},
        {"{\"exp\":-60}", "exp is not a number"},
        {"{\"exp\":1e300}", "exp is not a number"},
        {"{\"exp\":\"1767229999\"}", "exp is not a number"},
        {"{\"exp\":1767225540}", "expired at"},
        {"{\"exp\":1767225540.5}", NULL},
        {"{\"nbf\":1767225661}", "not valid yet (nbf)"},
        {"{\"nbf\":true}", "nbf is not a number"},
        {"{\"iat\":1767225661}", "in the future (iat)"},
        {"{\"nbf\":1767225660,\"iat\":1767225660}", NULL},
        {"{\"nbf\":null,\"iat\":null}", NULL},
        {"{\"repository\":\"acme/app2\"}", "no rule grants anything to oidc:ci:repo:"},
    };
    struct fixture *fx = *state;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        sign(fx, rows[i][0]);
        if (rows[i][1] == NULL) {
            assert_int_equal(whoami(fx), 200);
        } else {
            assert_turned_away(fx, 401, rows[i][1]);
        }
    }
    SCOPED_FREE char *huge = mem_printf("{\"pad\":\"%*s\"}", JWT_MAX_BYTES, "");
    sign(fx, huge);
    assert_turned_away(fx, 401, "is over 16384 bytes");
}

static void header_and_key_are_checked(void **state)
{
    static const struct {
        enum issuer_key key;
        const char *algorithm;
        const char *header;
        const char *reason;
    } rows[] = {
        {ISSUER_P256, "ES256", "{\"alg\":\"none\",\"kid\":\"one\"}", "(alg) is not accepted"},
        {ISSUER_P256, "ES256", "{\"alg\":\"HS256\",\"kid\":\"one\"}", "(alg) is not accepted"},
        {ISSUER_P256, "ES256", "{\"kid\":\"one\"}", "(alg) is not accepted"},
        {ISSUER_P256, "ES256", "{\"alg\":\"none\",\"alg\":\"ES256\"}", "not a well-formed JWT"},
        {ISSUER_P256, "ES256", "{\"alg\":\"ES256\",\"kid\":\"one\",\"crit\":[]}", "(crit)"},
        {ISSUER_P256, "ES256", "{\"alg\":\"ES256\",\"kid\":1}", "(kid) is not a string"},
        {ISSUER_P256, "ES384", "{\"alg\":\"ES384\",\"kid\":\"one\"}", "does not match its key"},
        {ISSUER_RSA, "PS256", "{\"alg\":\"PS256\",\"kid\":\"rs\"}", "does not match its key"},
        {ISSUER_RSA_1024, "RS256", "{\"alg\":\"RS256\",\"kid\":\"small\"}", "under 2048 bits"},
        {ISSUER_RSA, "RS256", "{\"alg\":\"RS256\",\"kid\":\"e1\"}", "is malformed"},
        {ISSUER_P256, "ES256", "{\"alg\":\"ES256\",\"kid\":\"enc\"}", "not meant for signatures"},
        {ISSUER_P256, "ES256", "{\"alg\":\"ES256\",\"kid\":\"ops\"}", "not meant for signatures"},
        {ISSUER_P256_OTHER, "ES256", HEADER, "signature is wrong"},
    };
    struct fixture *fx = *state;

    doc_set_text(issuer_publish(fx->issuer, ISSUER_RSA, "rs"), "alg", "RS256");
    doc_set_text(issuer_publish(fx->issuer, ISSUER_RSA, "e1"), "e", "AQ");
    doc_set_text(issuer_publish(fx->issuer, ISSUER_P256, "enc"), "use", "enc");
    json_object_set_new(issuer_publish(fx->issuer, ISSUER_P256, "ops"), "key_ops",
                        json_pack("[s]", "encrypt"));
    issuer_publish(fx->issuer, ISSUER_RSA_1024, "small");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        sign_as(fx, rows[i].key, rows[i].algorithm, rows[i].header, "{}");
        assert_turned_away(fx, 401, rows[i].reason);
    }
}

static void jwt_cannot_bring_a_key_or_borrow_another_issuers_rules(void **state)
{
    struct fixture *fx = *state;
    struct issuer *other = issuer_start();
    SCOPED(buf) header = {0};
    SCOPED_FREE char *from_other = mem_printf("{\"iss\":\"%s\"}", other->url);
    SCOPED_FREE char *both =
        mem_printf(APP_RULE "[issuer other]\nurl = %s\naudience = " ISSUER_AUDIENCE, other->url);

    buf_printf(&header,
               "{\"alg\":\"ES256\",\"kid\":\"two\",\"jku\":\"%s/keys\",\"x5u\":\"%s\",\"jwk\":",
               other->url, other->url);
    doc_dump(issuer_publish(other, ISSUER_P256_OTHER, "two"), &header);
    buf_add_char(&header, '}');
    sign_as(fx, ISSUER_P256_OTHER, "ES256", header.data, "{}");
    assert_turned_away(fx, 401, "not signed with a key");
    sign_as(fx, ISSUER_P256_OTHER, "ES256", header.data, from_other);
    assert_turned_away(fx, 401, "issuer (iss)");
    assert_int_equal(mock_http_connections(other->mock), 0);

    assert_int_equal(configure(fx, both), ST_OK);
    assert_turned_away(fx, 401, "no rule grants anything to oidc:other:");
    issuer_stop(other);
}

static void rotation_is_followed_with_few_fetches(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(whoami(fx), 200);
    issuer_publish(fx->issuer, ISSUER_P256_OTHER, "two");
    sign_with_second_key(fx);
    for (int i = 0; i < 5; i++) {
        assert_turned_away(fx, 503, "Try again in 5 seconds");
    }
    assert_int_equal(fx->issuer->key_requests, 1);
    fx->site->time.now_ms += KEYS_MISS_PAUSE_MS;
    assert_int_equal(whoami(fx), 200);

    json_array_remove(fx->issuer->keys, 0);
    sign(fx, "{}");
    fx->site->time.now_ms += KEYS_FRESH_MS - 1;
    assert_int_equal(whoami(fx), 200);
    fx->site->time.now_ms += 1;
    assert_turned_away(fx, 401, "not signed with a key");
    assert_turned_away(fx, 401, "not signed with a key");
    assert_int_equal(fx->issuer->key_requests, 3);
}

static void outage_is_outlasted_for_a_while_and_is_never_a_401(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(whoami(fx), 200);
    fx->issuer->down = true;
    fx->site->time.now_ms += KEYS_USABLE_MS - 1;
    sign(fx, "{}");
    assert_int_equal(whoami(fx), 200);
    assert_int_equal(whoami(fx), 200);
    sign_with_second_key(fx);
    assert_turned_away(fx, 503, "status 502");
    assert_int_equal(mock_http_requests(fx->issuer->mock), 3);

    fx->site->time.now_ms += 1;
    sign(fx, "{}");
    assert_turned_away(fx, 503, "issuer ci: the JWT cannot be checked for now");
    fx->issuer->down = false;
    fx->site->time.now_ms += KEYS_MISS_PAUSE_MS;
    assert_int_equal(whoami(fx), 200);
}

static void discovery_is_checked_and_can_be_skipped(void **state)
{
    struct fixture *fx = *state;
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
    assert_int_equal(configure(fx, not_keys), ST_OK);
    assert_turned_away(fx, 503, "not a JSON key set");
    assert_int_equal(configure(fx, direct), ST_OK);
    assert_int_equal(whoami(fx), 200);
}

static void *verify_on_thread(void *self)
{
    struct fixture *fx = self;
    SCOPED(caller) caller = {0};
    struct error err;

    return fx->site->jwt.verify(fx->oidc, span_of(fx->jwt), &caller, &err) == ST_OK ? fx : NULL;
}

static void callers_share_one_fetch_and_known_keys_do_not_wait_for_it(void **state)
{
    struct fixture *fx = *state;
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
    assert_int_equal(configure(fx, direct), ST_OK);
    assert_int_equal(whoami(fx), 200);
    fx->site->time.now_ms += KEYS_FRESH_MS;
    pthread_mutex_lock(&fx->issuer->mutex);
    assert_int_equal(pthread_create(&threads[0], NULL, verify_on_thread, fx), 0);
    while (fx->issuer->key_requests < 3) {
        sched_yield();
    }
    unsigned status = whoami(fx);
    int still_fetching = pthread_tryjoin_np(threads[0], NULL);
    pthread_mutex_unlock(&fx->issuer->mutex);
    assert_int_not_equal(still_fetching, 0);
    pthread_join(threads[0], &result);
    assert_int_equal(status, 200);
    assert_int_equal(fx->issuer->key_requests, 3);
}

/* With the lock "mine" on dev/app, and a JWT that gives `status` anywhere else. */
static void assert_can_only_finish(struct fixture *fx, unsigned status)
{
    struct site *site = fx->site;

    assert_int_equal(whoami(fx), status);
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
    struct fixture *fx = *state;

    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    fx->site->time.now_ms += ISSUER_LIFETIME_MS + JWT_LEEWAY_MS;
    assert_can_only_finish(fx, 401);
}

static void apply_outlasts_its_key_on_a_node_that_never_saw_it(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    SCOPED_FREE char *holder = mem_strdup(fx->jwt);
    sign(fx, "{\"jti\":\"another\"}");
    json_array_clear(fx->issuer->keys);
    fx->site->time.now_ms += 2 * JWT_LEEWAY_MS;
    assert_int_equal(configure(fx, APP_RULE), ST_OK);

    assert_int_equal(site_call(fx->site, "GET", "/state/dev/app", NULL), 401);
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 1, "l", "a"), 401);
    assert_int_equal(site_lock(fx->site, "UNLOCK", "/state/dev/app", "mine"), 401);
    fx->site->token = holder;
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=other", 1, "l", "a"), 401);
    assert_can_only_finish(fx, 401);
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 2, "l", "b"), 401);
}

static void apply_outlasts_its_issuer(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    fx->issuer->down = true;
    assert_int_equal(configure(fx, APP_RULE), ST_OK);
    assert_can_only_finish(fx, 503);
}

static void a_lock_planted_in_the_lock_service_vouches_for_no_jwt(void **state)
{
    struct fixture *fx = *state;
    struct caller forger = {0};
    SCOPED(lock) lock = {0};

    assert_int_equal(site_post(fx->site, "/state/dev/app", 1, "l", "secret"), 200);
    sign_as(fx, ISSUER_P256_OTHER, "ES256", HEADER, "{}");
    caller_set_expiry(&forger, 1, span_of(fx->jwt));

    SCOPED_FREE char *notes =
        mem_printf("{\"kind\":\"client\",\"fingerprint\":\"%s\",\"voucher\":\"%s\"}",
                   forger.fingerprint.text, forger.fingerprint.text);
    assert_int_equal(
        locks_take(fx->site->locks, (struct lock_key){"dev/app", "x"}, notes, 0, &lock, &fx->err),
        ST_OK);
    assert_int_equal(site_call(fx->site, "GET", "/state/dev/app", NULL), 401);
}

struct crowd {
    struct fixture *fx;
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
    pthread_t threads[LOBBY_SEATS + 2];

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

static void lock_does_not_outlast_the_rule_or_the_grace(void **state)
{
    struct fixture *fx = *state;

    assert_int_equal(site_lock(fx->site, "LOCK", "/state/dev/app", "mine"), 200);
    json_array_clear(fx->issuer->keys);
    assert_int_equal(configure(fx, ""), ST_OK);
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 1, "l", "a"), 401);
    assert_int_equal(configure(fx, APP_RULE), ST_OK);
    fx->site->time.now_ms += ISSUER_LIFETIME_MS + JWT_LEEWAY_MS + SITE_GRACE_MS - 1;
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 1, "l", "a"), 200);
    fx->site->time.now_ms += 1;
    assert_int_equal(site_post(fx->site, "/state/dev/app?ID=mine", 2, "l", "b"), 401);
}

static void assert_earns(const struct fixture *fx, const char *claims_text, const char *expected)
{
    json_auto_t *claims = doc_parse(span_of(claims_text));
    SCOPED(grants) grants = {0};
    SCOPED(buf) got = {0};

    assert_non_null(claims);
    for (const struct section *rule = section_next(&fx->settings, "rule", NULL); rule != NULL;
         rule = section_next(&fx->settings, "rule", rule)) {
        rule_apply(rule, claims, &grants);
    }
    for (size_t i = 0; i < grants.count; i++) {
        buf_printf(&got, "%s%s:%s", i == 0 ? "" : " ", action_role(grants.items[i].role),
                   grants.items[i].pattern);
    }
    assert_string_equal(buf_text(&got), expected);
}

static void rules_match_claims_and_values_never_widen_a_pattern(void **state)
{
    static const char *const rows[][2] = {
        {"{\"a\":\"x-1/2-y\",\"b\":7}", "read:both"},
        {"{\"a\":\"x-1-yz\",\"b\":7}", ""},
        {"{\"a\":\"X-1-y\",\"b\":7}", ""},
        {"{\"a\":\"x--y\"}", ""},
        {"{\"cognito:groups\":[1,\"dev\",\"o?[p]\"]}", "read:listed"},
        {"{\"cognito:groups\":[\"oxp\",[\"o?[p]\"]]}", ""},
        {"{\"repo\":\"acme/app\",\"env\":\"qa\"}", "read:acme/app/* read:e/qa read:qa/dev-*"},
        {"{\"repo\":\"acme/app/prod\",\"env\":\"qa/x\"}", ""},
        {"{\"repo\":\"acme/*\",\"env\":\"*\"}", ""},
        {"{\"repo\":\"acme/a*\",\"env\":\"q*\"}", ""},
        {"{\"repo\":\"acme/\",\"env\":\"\"}", ""},
        {"{\"repo\":\"acme/..\",\"env\":[\"qa\"]}", ""},
        {"{\"repo\":\"acme/a\\n\"}", ""},
    };
    struct fixture *fx = *state;

    assert_int_equal(
        configure(fx, RULE
                  "claim.a = x-*-y\nclaim.b = 7\ngrant = read:both\n"
                  "[rule list]\nissuer = ci\nclaim.cognito:groups = o?[p]\ngrant = read:listed\n"
                  "[rule own]\nissuer = ci\nclaim.repo = acme/*\n"
                  "grant = read:{repo}/*\ngrant = read:e/{env}\ngrant = read:{env}/dev-*\n"),
        ST_OK);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_earns(fx, rows[i][0], rows[i][1]);
    }
}

static void bad_settings_are_named_by_line(void **state)
{
    static const char *const rows[][2] = {
        {"jwks_url = http://issuer.invalid/keys", ":4: [issuer ci] jwks_url: must be an https://"},
        {"ca_file = tests/none", ":4: [issuer ci] ca_file: "},
        {"[issuer b]\naudience = a\nurl = http://localhost.invalid", ":6: [issuer b] url: must be"},
        {"[issuer b]\naudience = a\nurl = https://u:p@b.invalid", ":6: [issuer b] url: must be"},
        {"[issuer b]\nurl = https://b.invalid", ":4: [issuer b]: needs a line `audience"},
        {"[issuer b]\naudience = a\nurl = https://b.invalid\n[issuer c]\naudience = a\nurl = "
         "https://b.invalid",
         ":9: [issuer c] url: is also that of [issuer b]"},
        {"[rule r]\nissuer = b\nclaim.a = b\ngrant = read:a",
         ":5: [rule r] issuer: must be the NAME"},
        {RULE "grant = read:a", ":4: [rule r]: needs a line `claim.NAME"},
        {RULE "claim.repository = */*\nclaim.aud = a\ngrant = read:a",
         ":4: [rule r]: would let in"},
        {APP_RULE "grant = boss:a", ":8: [rule r] grant: there is no such role"},
        {APP_RULE "grant = {role}:a", ":8: [rule r] grant: there is no such role"},
        {APP_RULE "grant = read:a-{b}", ":8: [rule r] grant: a claim must fill a whole segment"},
        {APP_RULE "grant = read:a/{b}*", ":8: [rule r] grant: a claim must fill a whole segment"},
        {APP_RULE "grant = read:{b}-*", ":8: [rule r] grant: a claim must fill a whole segment"},
        {APP_RULE "grant = read:{a}{b}", ":8: [rule r] grant: a claim must fill a whole segment"},
    };
    struct fixture *fx = *state;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_int_equal(configure(fx, rows[i][0]), ST_INVALID);
        assert_contains(fx->err.message, rows[i][1]);
    }
}

static void examples_in_the_manual_grant_what_they_say(void **state)
{
    struct fixture *fx = *state;
    SCOPED(buf) manual = {0};
    SCOPED(buf) examples = {0};

    assert_int_equal(file_read("docs/oidc.md", 1 << 20, &manual, &fx->err), ST_OK);
    for (const char *at = strstr(manual.data, "```ini"); at != NULL; at = strstr(at, "```ini")) {
        at += strlen("```ini");
        SCOPED_FREE char *block = span_dup((struct span){at, strcspn(at, "`")});
        struct span whole = span_of(block);
        struct span top = {block, strcspn(block, "[")};
        SCOPED(buf) joined = {0};

        /* Settings that are in no section stand first in a file. */
        buf_add(&joined, top);
        buf_add(&joined, buf_span(&examples));
        buf_add(&joined, span_slice(whole, top.len, SIZE_MAX));
        buf_move(&examples, &joined);
    }
    assert_int_equal(load(fx, buf_text(&examples)), ST_OK);
#define GITHUB                                                                                     \
    "{\"repository\":\"acme/app\",\"environment\":\"production\",\"repository_owner_id\":"
    assert_earns(fx, GITHUB "\"1234567\",\"ref\":\"refs/heads/main\"}",
                 "write:dev/acme/app/* write:prod/app outputs:prod/network");
    assert_earns(fx, GITHUB "\"1234567\",\"ref\":\"refs/pull/1/merge\"}", "write:dev/acme/app/*");
    assert_earns(fx, GITHUB "\"999\",\"ref\":\"refs/heads/main\"}", "");
#define GITLAB                                                                                     \
    "{\"project_id\":\"7654321\",\"ref\":\"main\",\"ref_protected\":\"true\",\"ref_type\":"
    assert_earns(fx, GITLAB "\"branch\"}", "plan:staging/app write:staging/app");
    assert_earns(fx, GITLAB "\"tag\"}", "plan:staging/app");
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(jwt_writes_within_its_grants_under_its_subject),
        TEST(every_algorithm_verifies_and_notices_a_change),
        TEST(each_claim_is_checked),
        TEST(header_and_key_are_checked),
        TEST(jwt_cannot_bring_a_key_or_borrow_another_issuers_rules),
        TEST(rotation_is_followed_with_few_fetches),
        TEST(outage_is_outlasted_for_a_while_and_is_never_a_401),
        TEST(discovery_is_checked_and_can_be_skipped),
        TEST(callers_share_one_fetch_and_known_keys_do_not_wait_for_it),
        TEST(apply_outlasts_its_jwt),
        TEST(apply_outlasts_its_key_on_a_node_that_never_saw_it),
        TEST(apply_outlasts_its_issuer),
        TEST(a_lock_planted_in_the_lock_service_vouches_for_no_jwt),
        TEST(only_so_many_wait_for_a_silent_issuer),
        TEST(lock_does_not_outlast_the_rule_or_the_grace),
        TEST(rules_match_claims_and_values_never_widen_a_pattern),
        TEST(bad_settings_are_named_by_line),
        TEST(examples_in_the_manual_grant_what_they_say),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
