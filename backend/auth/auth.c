#include "backend/auth/auth.h"

#include <string.h>
#include <strings.h>

#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"

struct auth {
    struct auth_options options;
    bool open;
    struct sha256 admin_hash;
};

struct auth *auth_new(const struct auth_options *options)
{
    struct auth *auth = mem_alloc(sizeof(*auth));

    *auth = (struct auth){
        .options = *options,
        .open = options->admin_token == NULL,
        .admin_hash = sha256_of(span_of(options->admin_token)),
    };
    auth->options.admin_token = NULL;
    return auth;
}

void auth_free(struct auth *auth)
{
    free(auth);
}

/* What follows the scheme, or NULL if the header has another. */
static const char *after_scheme(const char *header, const char *scheme)
{
    size_t len = strlen(scheme);

    return strncasecmp(header, scheme, len) == 0 && header[len] == ' '
               ? header + len + strspn(header + len, " ")
               : NULL;
}

static void extract_secret(const char *header, struct buf *secret)
{
    const char *basic = after_scheme(header, "Basic");
    SCOPED(buf) pair = {0};

    if (basic == NULL) {
        buf_add_text(secret, after_scheme(header, "Bearer"));
    } else if (text_add_base64_decoded(&pair, span_of(basic))) {
        buf_add(secret, span_slice(buf_span(&pair), strcspn(buf_text(&pair), ":") + 1, SIZE_MAX));
    }
}

static enum status admit_to_everything(enum caller_kind kind, struct caller *caller,
                                       struct error *err)
{
    caller_set_name(caller, kind, NULL);
    return grants_add(&caller->grants, "admin:*", err);
}

static enum status verify_secret(struct auth *auth, struct span secret, struct caller *caller,
                                 struct error *err)
{
    const struct jwt_verifier *jwt = &auth->options.jwt;

    if (sha256_equals(sha256_of(secret), auth->admin_hash)) {
        return admit_to_everything(CALLER_ADMIN, caller, err);
    }
    if (jwt->verify != NULL && memchr(secret.data, '.', secret.len) != NULL) {
        return jwt->verify(jwt->self, secret, caller, err);
    }
    return error_refuse(err, CAUSE_UNAUTHENTICATED,
                        "the token is not valid on this server. Check TF_HTTP_PASSWORD, or "
                        "TFLEDGER_TOKEN");
}

static enum status verify(struct auth *auth, const struct credentials *credentials,
                          struct caller *caller, struct error *err)
{
    const struct certificate_verifier *certificate = &auth->options.certificate;
    SCOPED(buf) secret = {0};

    if (auth->open) {
        return admit_to_everything(CALLER_ANONYMOUS, caller, err);
    }
    extract_secret(credentials->authorization == NULL ? "" : credentials->authorization, &secret);
    if (secret.len > 0) {
        return verify_secret(auth, buf_span(&secret), caller, err);
    }
    if (credentials->certificate != NULL && certificate->verify != NULL) {
        return certificate->verify(certificate->self, credentials->certificate, caller, err);
    }
    return error_refuse(err, CAUSE_UNAUTHENTICATED,
                        "the request has no token. Send one as the Basic password, with any "
                        "user name, or as a Bearer token. `tfledger env NAME` sets a client up");
}

static enum status judge_expiry(const struct auth *auth, struct caller *caller, struct error *err)
{
    int64_t now_ms = clock_wall_ms(auth->options.clock);

    caller->expired = caller->expires_ms != 0 && now_ms >= caller->expires_ms;
    if (caller->expired && now_ms - auth->options.grace_ms >= caller->expires_ms) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the credential of %s expired at %s. Get a new one", caller->actor,
                            units_time(caller->expires_ms).text);
    }
    return ST_OK;
}

enum status auth_identify(struct auth *auth, const struct credentials *credentials,
                          struct caller *caller, struct error *err)
{
    enum status status = verify(auth, credentials, caller, err);

    if (status == ST_OK) {
        status = judge_expiry(auth, caller, err);
    }
    if (status != ST_OK) {
        caller_release(caller);
    }
    return status;
}

void auth_add_new_token(struct buf *out)
{
    unsigned char bytes[24];
    char hex[2 * sizeof(bytes) + 1];

    random_fill(bytes, sizeof(bytes));
    text_from_bytes_hex(hex, bytes, sizeof(bytes));
    /* The prefix lets secret scanners know it. */
    buf_printf(out, "tfl_%s", hex);
}
