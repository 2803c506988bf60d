#include <string.h>

#include "backend/api/browser.h"
#include "backend/api/handlers.h"
#include "backend/auth/oidc/code_flow.h"
#include "base/text.h"

enum {
    RETURN_MAX_BYTES = 2048 /* So that the cookie stays within what browsers keep. */
};

/* The provider's page is another site, so a Strict cookie would not come back from it. */
static const struct cookie flow_cookie = {"tfledger_sign_in", "Lax"};

static char *url_of(const struct exchange *exchange, const char *issuer, const char *step)
{
    return mem_printf("%s/v1/sign-in/%s%s", exchange->options->public_url, issuer, step);
}

enum status sign_in_list(struct exchange *exchange, struct error *err)
{
    SCOPED(strings) names = {0};
    json_t *providers = json_array();

    (void)err;
    oidc_list_providers(exchange->options->oidc, &names);
    for (size_t i = 0; i < names.count; i++) {
        SCOPED_FREE char *url = url_of(exchange, names.items[i], "");

        json_array_append_new(providers, json_pack("{ss ss}", "name", names.items[i], "url", url));
    }
    return exchange_reply(exchange, json_pack("{so}", "providers", providers));
}

static enum status redirect(struct exchange *exchange, const char *location)
{
    exchange->request->reply.status = 303;
    http_reply_add_header(&exchange->request->reply, "Location", location);
    return ST_OK;
}

/* Whatever `hash` is, it ends up after the '#'. */
static enum status return_to_page(struct exchange *exchange, struct span hash)
{
    SCOPED(buf) location = {0};

    buf_printf(&location, "%s/", exchange->options->public_url);
    if (span_starts_with(hash, "#")) {
        buf_add_char(&location, '#');
        text_add_url_encoded(&location, span_slice(hash, 1, SIZE_MAX), "%/?&=:@!$'()*+,;");
    }
    return redirect(exchange, buf_text(&location));
}

/* The page gets only a word of our own. The details go to the log. */
static enum status return_failure(struct exchange *exchange, const char *code, const char *message)
{
    SCOPED_FREE char *hash = mem_printf("#/sign-in?error=%s", code);

    doc_set_text(exchange->log_fields, "error", code);
    doc_set_text(exchange->log_fields, "message", message);
    return return_to_page(exchange, span_of(hash));
}

static enum status check_issuer(const struct exchange *exchange, struct error *err)
{
    struct provider *provider = NULL;

    return oidc_find_provider(exchange->options->oidc, exchange->id, &provider, err);
}

/* What the callback needs, as "TICKET\nHASH": the session that it replaces, whose own cookie does
 * not come back from the provider, and where the page was. */
static char *make_note(const struct exchange *exchange)
{
    const char *hash = http_request_query(exchange->request, "return");
    SCOPED_FREE char *ticket = browser_cookie(exchange, &session_cookie);

    return mem_printf("%.128s\n%s", ticket != NULL ? ticket : "",
                      hash != NULL && strlen(hash) <= RETURN_MAX_BYTES ? hash : "");
}

enum status sign_in_start(struct exchange *exchange, struct error *err)
{
    if (check_issuer(exchange, err) != ST_OK) {
        return ST_INVALID;
    }
    SCOPED_FREE char *note = make_note(exchange);
    SCOPED_FREE char *callback = url_of(exchange, exchange->id, "/callback");
    SCOPED(buf) location = {0};
    SCOPED(buf) memo = {0};

    if (code_flow_start(exchange->options->oidc, &(struct code_flow){exchange->id, callback}, note,
                        &location, &memo, err) != ST_OK) {
        return return_failure(exchange, "unavailable", err->message);
    }
    browser_set_cookie(exchange, &flow_cookie, buf_text(&memo), CODE_FLOW_MS);
    return redirect(exchange, buf_text(&location));
}

static enum status finish_sign_in(struct exchange *exchange, const struct code_flow *flow,
                                  const char *memo, const char *code, const char *note,
                                  struct error *err)
{
    size_t ticket_len = strcspn(note, "\n");
    SCOPED_FREE char *replaced_ticket = span_dup((struct span){note, ticket_len});
    enum status status =
        code_flow_finish(exchange->options->oidc, flow, memo, code, &exchange->caller, err);

    if (status == ST_OK) {
        status = session_begin(exchange, replaced_ticket, err);
    }
    if (status == ST_OK) {
        return return_to_page(exchange, span_slice(span_of(note), ticket_len + 1, SIZE_MAX));
    }
    if (status != ST_REFUSED) {
        return return_failure(exchange, "unavailable", err->message);
    }
    exchange->request->reply.delay_ms =
        auth_note_failure(exchange->options->auth, &(struct credentials){
                                                       .secret = code,
                                                       .address = exchange->request->address,
                                                   });
    return return_failure(exchange, err->cause == CAUSE_FORBIDDEN ? "no_grants" : "rejected",
                          err->message);
}

enum status sign_in_finish(struct exchange *exchange, struct error *err)
{
    if (check_issuer(exchange, err) != ST_OK) {
        return ST_INVALID;
    }
    const char *code = http_request_query(exchange->request, "code");
    SCOPED_FREE char *callback = url_of(exchange, exchange->id, "/callback");
    SCOPED_FREE char *memo = browser_cookie(exchange, &flow_cookie);
    struct code_flow flow = {exchange->id, callback};
    SCOPED(buf) note = {0};

    if (!code_flow_resume(exchange->options->oidc, &flow, memo,
                          http_request_query(exchange->request, "state"), &note)) {
        return return_failure(exchange, "expired",
                              "this browser did not start that sign-in, or did so too long ago");
    }
    if (code == NULL) {
        SCOPED_FREE char *said =
            span_dup(span_slice(span_of(http_request_query(exchange->request, "error")), 0, 64));
        SCOPED_FREE char *message = mem_printf("the provider sent no code, but: %s", said);

        return return_failure(exchange, "denied", message);
    }
    enum status status = finish_sign_in(exchange, &flow, memo, code, buf_text(&note), err);
    browser_set_cookie(exchange, &flow_cookie, "", 0);
    return status;
}
