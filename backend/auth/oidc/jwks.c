#include "backend/auth/oidc/jwks.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include "base/text.h"

enum {
    KEYS_MAX = 256,
    RSA_MIN_BITS = 2048,
    RSA_MAX_BYTES = 1024,
};

struct jwk {
    const char *type; /* As in jwt_algorithm. */
    EVP_PKEY *key;
    const char *fault; /* Why it cannot be used, or NULL. */
};

static void jwk_release(struct jwk *jwk)
{
    EVP_PKEY_free(jwk->key);
}

static const unsigned char *bytes_of(const struct buf *buf)
{
    return (const unsigned char *)buf_text(buf);
}

static bool add_member(struct buf *out, const json_t *json, const char *name)
{
    struct span text = span_of(doc_text(json, name, NULL));

    return text.len > 0 && text_add_base64url_decoded(out, text);
}

static EVP_PKEY *key_from(const char *type, OSSL_PARAM_BLD *builder)
{
    OSSL_PARAM *params = mem_check(OSSL_PARAM_BLD_to_param(builder));
    EVP_PKEY_CTX *context = mem_check(EVP_PKEY_CTX_new_from_name(NULL, type, NULL));
    EVP_PKEY *key = NULL;

    if (EVP_PKEY_fromdata_init(context) == 1) {
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, params);
    }
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(params);
    return key;
}

static BIGNUM *rsa_number(const json_t *json, const char *name)
{
    SCOPED(buf) bytes = {0};

    return add_member(&bytes, json, name) && bytes.len <= RSA_MAX_BYTES + 1 /* A leading zero. */
               ? BN_bin2bn(bytes_of(&bytes), (int)bytes.len, NULL)
               : NULL;
}

static EVP_PKEY *read_rsa(const json_t *json, OSSL_PARAM_BLD *builder)
{
    BIGNUM *modulus = rsa_number(json, "n");
    BIGNUM *exponent = rsa_number(json, "e");
    /* With an exponent of 1, anybody can sign. */
    bool valid = modulus != NULL && exponent != NULL && BN_is_odd(exponent) &&
                 !BN_is_one(exponent) &&
                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) == 1 &&
                 OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent) == 1;
    EVP_PKEY *key = valid ? key_from("RSA", builder) : NULL;

    BN_free(modulus);
    BN_free(exponent);
    return key;
}

/* OpenSSL checks that the point is on the curve. */
static EVP_PKEY *read_ec(const json_t *json, const char *curve, OSSL_PARAM_BLD *builder)
{
    SCOPED(buf) point = {0};

    buf_add_char(&point, POINT_CONVERSION_UNCOMPRESSED);
    bool valid =
        add_member(&point, json, "x") && add_member(&point, json, "y") &&
        OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, curve, 0) == 1 &&
        OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point.data, point.len) ==
            1;
    return valid ? key_from("EC", builder) : NULL;
}

static EVP_PKEY *read_ed25519(const json_t *json)
{
    SCOPED(buf) point = {0};

    return add_member(&point, json, "x")
               ? EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, bytes_of(&point), point.len)
               : NULL;
}

static bool is_for_signatures(const json_t *json)
{
    const json_t *operations = json_object_get(json, "key_ops");

    return (operations == NULL || doc_has_text(operations, "verify")) &&
           text_equals(doc_text(json, "use", "sig"), "sig");
}

static struct jwk read_key(const json_t *json)
{
    const char *family = doc_text(json, "kty", NULL);
    struct jwk jwk = {.type = doc_text(json, "crv", NULL)};
    OSSL_PARAM_BLD *builder = mem_check(OSSL_PARAM_BLD_new());
    bool is_rsa = text_equals(family, "RSA");

    if (is_rsa) {
        jwk.type = family;
        jwk.key = read_rsa(json, builder);
    } else if (text_equals(family, "EC") && span_starts_with(span_of(jwk.type), "P-")) {
        jwk.key = read_ec(json, jwk.type, builder);
    } else if (text_equals(family, "OKP") && text_equals(jwk.type, "Ed25519")) {
        jwk.key = read_ed25519(json);
    }
    OSSL_PARAM_BLD_free(builder);
    ERR_clear_error();
    if (jwk.key == NULL) {
        jwk.fault = "is malformed, or of a type that is not supported";
    } else if (is_rsa && EVP_PKEY_get_bits(jwk.key) < RSA_MIN_BITS) {
        jwk.fault = "is an RSA key of under 2048 bits";
    } else if (!is_for_signatures(json)) {
        jwk.fault = "is not meant for signatures";
    }
    return jwk;
}

enum status jwks_parse(struct span text, json_t **keys, struct error *err)
{
    json_auto_t *json = doc_parse(text);
    json_t *list = json_object_get(json, "keys");

    if (!json_is_array(list) || json_array_size(list) > KEYS_MAX) {
        return error_set(err, ST_INVALID, "it is not a JSON key set of up to %d keys", KEYS_MAX);
    }
    *keys = json_incref(list);
    return ST_OK;
}

bool jwks_has_usable(const json_t *keys)
{
    bool found = false;

    for (size_t i = 0; i < json_array_size(keys) && !found; i++) {
        SCOPED(jwk) jwk = read_key(json_array_get(keys, i));

        found = jwk.fault == NULL;
    }
    return found;
}

json_t *jwks_select(const json_t *keys, const struct jwt *jwt)
{
    json_t *selected = json_array();

    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);

        if (jwt->key_id == NULL || text_equals(doc_text(key, "kid", NULL), jwt->key_id)) {
            json_array_append_new(selected, json_deep_copy(key));
        }
    }
    return selected;
}

/* A JWT has the two numbers side by side, where OpenSSL wants DER. Adds nothing for a signature of
 * the wrong length. */
static void add_ecdsa_der(struct buf *out, const struct jwt *jwt)
{
    size_t half = jwt->algorithm->ecdsa_bytes;
    const unsigned char *raw = bytes_of(&jwt->signature);
    unsigned char *der = NULL;

    if (jwt->signature.len != 2 * half) {
        return;
    }
    ECDSA_SIG *pair = mem_check(ECDSA_SIG_new());
    ECDSA_SIG_set0(pair, mem_check(BN_bin2bn(raw, (int)half, NULL)),
                   mem_check(BN_bin2bn(raw + half, (int)half, NULL)));
    int len = i2d_ECDSA_SIG(pair, &der);
    buf_add(out, (struct span){mem_check(der), (size_t)len});
    OPENSSL_free(der);
    ECDSA_SIG_free(pair);
}

static bool is_signed_by(const struct jwt *jwt, EVP_PKEY *key)
{
    const struct jwt_algorithm *algorithm = jwt->algorithm;
    const struct buf *signature = &jwt->signature;
    EVP_MD_CTX *context = mem_check(EVP_MD_CTX_new());
    EVP_PKEY_CTX *scheme = NULL;
    SCOPED(buf) der = {0};

    if (algorithm->ecdsa_bytes > 0) {
        add_ecdsa_der(&der, jwt);
        signature = &der;
    }
    bool valid =
        signature->len > 0 &&
        EVP_DigestVerifyInit_ex(context, &scheme, algorithm->digest, NULL, NULL, key, NULL) == 1 &&
        (!algorithm->pss ||
         (EVP_PKEY_CTX_set_rsa_padding(scheme, RSA_PKCS1_PSS_PADDING) == 1 &&
          EVP_PKEY_CTX_set_rsa_pss_saltlen(scheme, RSA_PSS_SALTLEN_DIGEST) == 1)) &&
        EVP_DigestVerify(context, bytes_of(signature), signature->len,
                         (const unsigned char *)jwt->signed_part.data, jwt->signed_part.len) == 1;
    EVP_MD_CTX_free(context);
    /* Else the next TLS call on this thread would take these for its own. */
    ERR_clear_error();
    return valid;
}

static enum status verify_with(const json_t *key, const struct jwt *jwt, struct error *err)
{
    const struct jwt_algorithm *algorithm = jwt->algorithm;
    SCOPED(jwk) jwk = read_key(key);

    if (jwk.fault != NULL) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT's key %s. Have the issuer sign with another", jwk.fault);
    }
    if (!text_equals(jwk.type, algorithm->key_type) ||
        !text_equals(doc_text(key, "alg", algorithm->name), algorithm->name)) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT's algorithm, %s, does not match its key. Check the issuer",
                            algorithm->name);
    }
    if (!is_signed_by(jwt, jwk.key)) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT's signature is wrong. Check that it was passed on whole");
    }
    return ST_OK;
}

enum status jwks_verify(const json_t *selected, const struct jwt *jwt, struct error *err)
{
    enum status status = ST_ABSENT;

    for (size_t i = 0; i < json_array_size(selected) && status != ST_OK; i++) {
        status = verify_with(json_array_get(selected, i), jwt, err);
    }
    return status != ST_OK && jwt->key_id == NULL ? ST_ABSENT : status;
}
