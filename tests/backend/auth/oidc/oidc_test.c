/* What makes a JWT good. */
#include "backend/auth/oidc/jwt.h"
#include "tests/support/oidc_site.h"
#include "tests/support/unit.h"

static void jwt_writes_within_its_grants_under_its_subject(void **state)
{
    struct oidc_site *fx = *state;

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
    struct oidc_site *fx = *state;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        issuer_publish(fx->issuer, rows[i].key, rows[i].name);
    }
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        SCOPED_FREE char *header =
            mem_printf("{\"alg\":\"%s\",\"kid\":\"%s\"}", rows[i].name, rows[i].name);

        oidc_site_sign_as(fx, rows[i].key, rows[i].name, header, "{}");
        assert_int_equal(oidc_site_whoami(fx), 200);
        SCOPED_FREE char *longer = mem_printf("%sAAAA", fx->jwt);
        fx->site->token = longer;
        assert_turned_away(fx, 401, "signature is wrong");
        char *late = fx->jwt + strlen(fx->jwt) - 10;
        *late = *late == 'A' ? 'B' : 'A';
        fx->site->token = fx->jwt;
        assert_turned_away(fx, 401, "signature is wrong");
    }
    oidc_site_sign_as(fx, ISSUER_RSA, "RS256", "{\"alg\":\"RS256\"}", "{}");
    assert_int_equal(oidc_site_whoami(fx), 200);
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
    struct oidc_site *fx = *state;

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        oidc_site_sign(fx, rows[i][0]);
        if (rows[i][1] == NULL) {
            assert_int_equal(oidc_site_whoami(fx), 200);
        } else {
            assert_turned_away(fx, 401, rows[i][1]);
        }
    }
    SCOPED_FREE char *huge = mem_printf("{\"pad\":\"%*s\"}", JWT_MAX_BYTES, "");
    oidc_site_sign(fx, huge);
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
        {ISSUER_P256_OTHER, "ES256", OIDC_HEADER, "signature is wrong"},
    };
    struct oidc_site *fx = *state;

    doc_set_text(issuer_publish(fx->issuer, ISSUER_RSA, "rs"), "alg", "RS256");
    doc_set_text(issuer_publish(fx->issuer, ISSUER_RSA, "e1"), "e", "AQ");
    doc_set_text(issuer_publish(fx->issuer, ISSUER_P256, "enc"), "use", "enc");
    json_object_set_new(issuer_publish(fx->issuer, ISSUER_P256, "ops"), "key_ops",
                        json_pack("[s]", "encrypt"));
    issuer_publish(fx->issuer, ISSUER_RSA_1024, "small");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        oidc_site_sign_as(fx, rows[i].key, rows[i].algorithm, rows[i].header, "{}");
        assert_turned_away(fx, 401, rows[i].reason);
    }
}

static void jwt_cannot_bring_a_key_or_borrow_another_issuers_rules(void **state)
{
    struct oidc_site *fx = *state;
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
    oidc_site_sign_as(fx, ISSUER_P256_OTHER, "ES256", header.data, "{}");
    assert_turned_away(fx, 401, "not signed with a key");
    oidc_site_sign_as(fx, ISSUER_P256_OTHER, "ES256", header.data, from_other);
    assert_turned_away(fx, 401, "issuer (iss)");
    assert_int_equal(mock_http_connections(other->mock), 0);

    assert_int_equal(oidc_site_configure(fx, both), ST_OK);
    assert_turned_away(fx, 401, "no rule grants anything to oidc:other:");
    issuer_stop(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        oidc_test(jwt_writes_within_its_grants_under_its_subject),
        oidc_test(every_algorithm_verifies_and_notices_a_change),
        oidc_test(each_claim_is_checked),
        oidc_test(header_and_key_are_checked),
        oidc_test(jwt_cannot_bring_a_key_or_borrow_another_issuers_rules),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
