#include "tests/support/issuer.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#include "base/text.h"
#include "tests/support/unit.h"

static const struct {
    const char *type;
    const char *curve;
    size_t bits;
} shapes[] = {
    [ISSUER_RSA] = {"RSA", NULL, 2048},         [ISSUER_RSA_1024] = {"RSA", NULL, 1024},
    [ISSUER_P256] = {"EC", "P-256", 256},       [ISSUER_P256_OTHER] = {"EC", "P-256", 256},
    [ISSUER_P384] = {"EC", "P-384", 384},       [ISSUER_P521] = {"EC", "P-521", 521},
    [ISSUER_ED25519] = {"OKP", "Ed25519", 256},
};

/* Made once a program, since RSA keys are slow to make. */
static EVP_PKEY *private_key(enum issuer_key key)
{
    static EVP_PKEY *made[ISSUER_KEY_COUNT];

    if (made[key] == NULL) {
        made[key] = shapes[key].curve == NULL ? EVP_RSA_gen(shapes[key].bits)
                    : key == ISSUER_ED25519   ? EVP_PKEY_Q_keygen(NULL, NULL, "ED25519")
                                              : EVP_EC_gen(shapes[key].curve);
    }
    return mem_check(made[key]);
}

void issuer_take_turn(struct issuer *issuer)
{
    issuer->turns++;
}

static void answer(void *self, const struct mock_request *request, struct mock_reply *reply)
{
    struct issuer *issuer = self;
    bool wants_keys = text_equals(request->path, "/keys");

    issuer->key_requests += wants_keys;
    pthread_mutex_lock(&issuer->mutex);
    issuer_take_turn(issuer);
    if (issuer->down) {
        mock_reply_set(reply, 502, "down");
    } else if (wants_keys) {
        json_auto_t *set = json_pack("{sO}", "keys", issuer->keys);

        doc_dump(set, &reply->body);
    } else if (text_equals(request->path, "/.well-known/openid-configuration")) {
        doc_dump(issuer->discovery, &reply->body);
    } else if (issuer->other_paths != NULL) {
        issuer->other_paths(issuer->other_paths_self, request, reply);
    } else {
        mock_reply_set(reply, 404, "");
    }
    issuer_take_turn(issuer);
    pthread_mutex_unlock(&issuer->mutex);
}

struct issuer *issuer_start(void)
{
    struct issuer *issuer = mem_alloc(sizeof(*issuer));

    pthread_mutex_init(&issuer->mutex, NULL);
    issuer->mock = mock_http_start(answer, issuer);
    issuer->url = mock_http_url(issuer->mock);
    issuer->keys = json_array();
    issuer->discovery =
        json_pack("{ss ss+}", "issuer", issuer->url, "jwks_uri", issuer->url, "/keys");
    return issuer;
}

void issuer_stop(struct issuer *issuer)
{
    mock_http_stop(issuer->mock);
    json_decref(issuer->keys);
    json_decref(issuer->discovery);
    pthread_mutex_destroy(&issuer->mutex);
    free(issuer);
}

static void add_number(struct buf *out, const BIGNUM *number, size_t len)
{
    assert_int_equal(BN_bn2binpad(number, (unsigned char *)buf_reserve(out, len), (int)len), len);
    buf_advance(out, len);
}

static void set_bytes(json_t *jwk, const char *name, struct span bytes)
{
    SCOPED(buf) text = {0};

    text_add_base64url(&text, bytes);
    doc_set_text(jwk, name, buf_text(&text));
}

static void set_number(json_t *jwk, const char *name, enum issuer_key key, const char *param,
                       size_t len)
{
    BIGNUM *number = NULL;
    SCOPED(buf) bytes = {0};

    assert_int_equal(EVP_PKEY_get_bn_param(private_key(key), param, &number), 1);
    add_number(&bytes, number, len);
    set_bytes(jwk, name, buf_span(&bytes));
    BN_free(number);
}

json_t *issuer_publish(struct issuer *issuer, enum issuer_key key, const char *key_id)
{
    json_t *jwk =
        json_pack("{ss ss* ss*}", "kty", shapes[key].type, "crv", shapes[key].curve, "kid", key_id);
    size_t len = (shapes[key].bits + 7) / 8;

    if (shapes[key].curve == NULL) {
        set_number(jwk, "n", key, OSSL_PKEY_PARAM_RSA_N, len);
        set_number(jwk, "e", key, OSSL_PKEY_PARAM_RSA_E, 3);
    } else if (key == ISSUER_ED25519) {
        unsigned char point[32];

        assert_int_equal(EVP_PKEY_get_raw_public_key(private_key(key), point, &len), 1);
        set_bytes(jwk, "x", (struct span){(char *)point, len});
    } else {
        set_number(jwk, "x", key, OSSL_PKEY_PARAM_EC_PUB_X, len);
        set_number(jwk, "y", key, OSSL_PKEY_PARAM_EC_PUB_Y, len);
    }
    json_array_append_new(issuer->keys, jwk);
    return jwk;
}

json_t *issuer_claims(const struct issuer *issuer, int64_t now_ms)
{
    json_t *claims = json_pack("{ss ss ss ss}", "iss", issuer->url, "aud", ISSUER_AUDIENCE, "sub",
                               ISSUER_SUBJECT, "repository", "acme/app");

    doc_set_number(claims, "iat", now_ms / 1000);
    doc_set_number(claims, "nbf", now_ms / 1000);
    doc_set_number(claims, "exp", (now_ms + ISSUER_LIFETIME_MS) / 1000);
    return claims;
}

static void add_signature(struct buf *out, enum issuer_key key, const char *algorithm,
                          struct span text)
{
    SCOPED_FREE char *digest = key == ISSUER_ED25519 ? NULL : mem_printf("SHA%s", algorithm + 2);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *scheme = NULL;
    unsigned char bytes[512];
    size_t len = sizeof(bytes);

    assert_int_equal(
        EVP_DigestSignInit_ex(context, &scheme, digest, NULL, NULL, private_key(key), NULL), 1);
    if (algorithm[0] == 'P') {
        EVP_PKEY_CTX_set_rsa_padding(scheme, RSA_PKCS1_PSS_PADDING);
        EVP_PKEY_CTX_set_rsa_pss_saltlen(scheme, RSA_PSS_SALTLEN_DIGEST);
    }
    assert_int_equal(
        EVP_DigestSign(context, bytes, &len, (const unsigned char *)text.data, text.len), 1);
    EVP_MD_CTX_free(context);
    if (!text_equals(shapes[key].type, "EC")) {
        buf_add(out, (struct span){(char *)bytes, len});
        return;
    }
    ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &(const unsigned char *){bytes}, (long)len);
    add_number(out, ECDSA_SIG_get0_r(pair), (shapes[key].bits + 7) / 8);
    add_number(out, ECDSA_SIG_get0_s(pair), (shapes[key].bits + 7) / 8);
    ECDSA_SIG_free(pair);
}

char *issuer_sign(enum issuer_key key, const char *algorithm, const char *header,
                  const json_t *claims)
{
    SCOPED(buf) jwt = {0};
    SCOPED(buf) payload = {0};
    SCOPED(buf) signature = {0};

    doc_dump(claims, &payload);
    text_add_base64url(&jwt, span_of(header));
    buf_add_char(&jwt, '.');
    text_add_base64url(&jwt, buf_span(&payload));
    add_signature(&signature, key, algorithm, buf_span(&jwt));
    buf_add_char(&jwt, '.');
    text_add_base64url(&jwt, buf_span(&signature));
    return buf_detach(&jwt);
}
