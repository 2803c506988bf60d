#include "backend/auth/oidc/code_flow.h"

#include <inttypes.h>
#include <string.h>

#include "backend/auth/oidc/provider.h"
#include "base/random.h"
#include "base/text.h"

/* The browser keeps a memo, START.SECRET.NOTE. The state, the nonce and the PKCE verifier are keyed
 * hashes of it, so each is valid only with that memo and that redirect address. */
static struct sha256_hex derive_from_memo(const struct code_flow *flow, const char *memo,
                                          const char *purpose)
{
    SCOPED_FREE char *text = mem_printf("%s %s", purpose, flow->redirect_url);

    return sha256_to_hex(sha256_hmac(span_of(memo), span_of(text)));
}

static void add_request(struct buf *form, const struct code_flow *flow, const char *memo)
{
    struct sha256_hex state = derive_from_memo(flow, memo, "state");
    struct sha256_hex nonce = derive_from_memo(flow, memo, "nonce");
    struct sha256_hex verifier = derive_from_memo(flow, memo, "verifier");
    struct sha256 challenge = sha256_of(span_of(verifier.text));

    buf_printf(form, "response_type=code&state=%s&nonce=%s", state.text, nonce.text);
    buf_add_text(form, "&code_challenge_method=S256&code_challenge=");
    text_add_base64url(form, sha256_span(&challenge));
    provider_add_field(form, "redirect_uri", flow->redirect_url);
}

enum status code_flow_start(struct oidc *oidc, const struct code_flow *flow, const char *note,
                            struct buf *location, struct buf *memo, struct error *err)
{
    struct provider *provider = NULL;
    SCOPED(buf) form = {0};
    struct sha256 secret;

    if (oidc_find_provider(oidc, flow->issuer, &provider, err) != ST_OK) {
        return ST_INVALID;
    }
    random_fill(secret.bytes, sizeof(secret.bytes));
    buf_printf(memo, "%" PRId64 ".%s.", oidc_now_ms(oidc), sha256_to_hex(secret).text);
    text_add_base64url(memo, span_of(note));
    add_request(&form, flow, buf_text(memo));
    return provider_authorize(provider, buf_span(&form), location, err);
}

void code_flow_add_note(const char *memo, struct buf *note)
{
    const char *last_dot = memo == NULL ? NULL : strrchr(memo, '.');

    if (last_dot != NULL && !text_add_base64url_decoded(note, span_of(last_dot + 1))) {
        buf_truncate(note, 0);
    }
}

bool code_flow_is_current(const struct oidc *oidc, const struct code_flow *flow, const char *memo,
                          const char *state)
{
    int64_t start_ms = 0;

    if (memo == NULL) {
        return false;
    }
    struct sha256_hex expected = derive_from_memo(flow, memo, "state");
    return sha256_equals(sha256_of(span_of(expected.text)), sha256_of(span_of(state))) &&
           text_to_number((struct span){memo, strcspn(memo, ".")}, INT64_MAX, &start_ms) &&
           oidc_now_ms(oidc) - start_ms < CODE_FLOW_MS;
}

enum status code_flow_finish(struct oidc *oidc, const struct code_flow *flow, const char *memo,
                             const char *code, struct caller *caller, struct error *err)
{
    struct sha256_hex nonce = derive_from_memo(flow, memo, "nonce");
    struct sha256_hex verifier = derive_from_memo(flow, memo, "verifier");
    struct provider *provider = NULL;
    SCOPED(buf) form = {0};
    json_auto_t *tokens = NULL;
    enum status status = oidc_find_provider(oidc, flow->issuer, &provider, err);

    buf_add_text(&form, "grant_type=authorization_code");
    provider_add_field(&form, "code", code);
    provider_add_field(&form, "code_verifier", verifier.text);
    provider_add_field(&form, "redirect_uri", flow->redirect_url);
    if (status == ST_OK) {
        status = provider_redeem(provider, buf_span(&form), &tokens, err);
    }
    return status == ST_OK
               ? oidc_identify_person(oidc, flow->issuer, tokens, nonce.text, caller, err)
               : status;
}
