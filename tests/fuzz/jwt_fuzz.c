/* The input is a JWT; and its three lines are a header, claims and a key set, which reach further
 * without base64 in the way. No made-up signature passes. */
#include <assert.h>
#include <string.h>

#include "backend/auth/oidc/jwks.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(struct span text, const json_t *keys)
{
    SCOPED(jwt) jwt = {0};
    struct error err;

    if (jwt_parse(text, &jwt, &err) != ST_OK) {
        assert(err.cause == CAUSE_UNAUTHENTICATED);
        return;
    }
    assert(jwt.expires_ms > 0 && strchr("RPE", jwt.algorithm->name[0]) != NULL);
    assert(text.data[jwt.signed_part.len] == '.');
    json_auto_t *selected = jwks_select(keys, &jwt);
    assert(jwks_verify(selected, &jwt, &err) != ST_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char signature[] =
        "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
    struct span rest = {(const char *)data, size};
    json_t *keys = NULL;
    SCOPED(buf) text = {0};
    struct error err;

    check(rest, NULL);
    for (int part = 0; part < 2 && rest.len > 0; part++) {
        const char *end = memchr(rest.data, '\n', rest.len);
        struct span line = span_slice(rest, 0, end == NULL ? SIZE_MAX : (size_t)(end - rest.data));

        text_add_base64url(&text, line);
        buf_add_char(&text, '.');
        rest = span_slice(rest, line.len + 1, SIZE_MAX);
    }
    text_add_base64url(&text, span_of(signature));
    jwks_parse(rest, &keys, &err);
    check(buf_span(&text), keys);
    json_decref(keys);
    return 0;
}
