#include "backend/auth/auth.h"

#include <string.h>
#include <strings.h>

#include "base/digest.h"
#include "base/random.h"
#include "base/text.h"

struct auth {
    bool open;
    struct sha256 admin_hash;
};

struct auth *auth_new(const char *admin_token)
{
    struct auth *auth = mem_alloc(sizeof(*auth));

    *auth = (struct auth){admin_token == NULL, sha256_of(span_of(admin_token))};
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

enum status auth_identify(struct auth *auth, const char *authorization, struct caller *caller,
                          struct error *err)
{
    SCOPED(buf) secret = {0};

    if (auth->open) {
        *caller = (struct caller){"anonymous"};
        return ST_OK;
    }
    extract_secret(authorization == NULL ? "" : authorization, &secret);
    if (secret.len == 0) {
        return error_refuse(
            err, CAUSE_UNAUTHENTICATED,
            "the request has no token. Send one as the Basic password, with any "
            "user name, or as a Bearer token. `tfledger env NAME` sets a client up");
    }
    if (!sha256_equals(sha256_of(buf_span(&secret)), auth->admin_hash)) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the token is not valid on this server. Check TF_HTTP_PASSWORD, or "
                            "TFLEDGER_TOKEN");
    }
    *caller = (struct caller){"admin"};
    return ST_OK;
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
