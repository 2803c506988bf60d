#include "backend/auth/oidc/jwt.h"

#include "base/text.h"

#define LAST_SECOND 253402300799.0 /* Of the year 9999. */

static const struct jwt_algorithm algorithms[] = {
    {"RS256", "RSA", .digest = "SHA256"},
    {"RS384", "RSA", .digest = "SHA384"},
    {"RS512", "RSA", .digest = "SHA512"},
    {"PS256", "RSA", "SHA256", .pss = true},
    {"PS384", "RSA", "SHA384", .pss = true},
    {"PS512", "RSA", "SHA512", .pss = true},
    {"ES256", "P-256", "SHA256", .ecdsa_bytes = 32},
    {"ES384", "P-384", "SHA384", .ecdsa_bytes = 48},
    {"ES512", "P-521", "SHA512", .ecdsa_bytes = 66},
    {"EdDSA", "Ed25519", .digest = NULL},
};

void jwt_release(struct jwt *jwt)
{
    json_decref(jwt->header);
    json_decref(jwt->claims);
    buf_release(&jwt->signature);
    *jwt = (struct jwt){0};
}

/* Takes an encoded object and the dot after it off the front. NULL if they are not there. */
static json_t *take_object(struct span *rest)
{
    SCOPED(buf) json = {0};
    struct span part;

    return span_cut(rest, '.', &part) && text_add_base64url_decoded(&json, part)
               ? doc_parse(buf_span(&json))
               : NULL;
}

static enum status read_header(struct jwt *jwt, struct error *err)
{
    const json_t *key_id = json_object_get(jwt->header, "kid");

    if (json_object_get(jwt->header, "crit") != NULL) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT demands an extension (crit), and none is supported. Have the "
                            "issuer leave it out");
    }
    if (key_id != NULL && !json_is_string(key_id)) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT's key ID (kid) is not a string. Check the issuer");
    }
    jwt->key_id = json_string_value(key_id);
    error_format(err, CAUSE_UNAUTHENTICATED,
                 "the JWT's algorithm (alg) is not accepted. Have the issuer sign with one of");
    for (size_t i = 0; i < COUNT_OF(algorithms); i++) {
        if (text_equals(doc_text(jwt->header, "alg", NULL), algorithms[i].name)) {
            jwt->algorithm = &algorithms[i];
            return ST_OK;
        }
        error_append(err, " %s", algorithms[i].name);
    }
    return ST_REFUSED;
}

static enum status read_time(const json_t *claims, const char *name, int64_t *time_ms,
                             struct error *err)
{
    const json_t *claim = json_object_get(claims, name);
    double seconds = json_number_value(claim);

    if (claim != NULL && (!json_is_number(claim) || seconds < 0 || seconds > LAST_SECOND)) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT's %s is not a number of seconds since 1970. Check the issuer",
                            name);
    }
    *time_ms = (int64_t)(seconds * 1000);
    return ST_OK;
}

enum status jwt_parse(struct span text, struct jwt *jwt, struct error *err)
{
    struct span rest = text;

    if (text.len > JWT_MAX_BYTES) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT is over %d bytes. Have the issuer put fewer claims in it",
                            JWT_MAX_BYTES);
    }
    jwt->header = take_object(&rest);
    jwt->claims = take_object(&rest);
    if (jwt->header == NULL || jwt->claims == NULL ||
        !text_add_base64url_decoded(&jwt->signature, rest)) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the token is not valid on this server, and is not a well-formed JWT. "
                            "Check it for quotes and line breaks");
    }
    jwt->signed_part = span_slice(text, 0, text.len - rest.len - 1);
    if (read_header(jwt, err) != ST_OK ||
        read_time(jwt->claims, "exp", &jwt->expires_ms, err) != ST_OK ||
        read_time(jwt->claims, "nbf", &jwt->not_before_ms, err) != ST_OK ||
        read_time(jwt->claims, "iat", &jwt->issued_ms, err) != ST_OK) {
        return ST_REFUSED;
    }
    if (jwt->expires_ms == 0) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT has no expiry (exp). Have the issuer set one");
    }
    return ST_OK;
}
