/* People's own tokens, and how a client gets one: the authorization code flow with PKCE (RFC 6749
 * and 7636). */
#include <string.h>

#include "backend/api/access.h"
#include "backend/api/unmatched.h"
#include "backend/auth/logins.h"
#include "backend/cloud/login/login.h"
#include "base/text.h"
#include "base/units.h"

#define CLIENT_ID "terraform-cli"
#define TOKEN_PATH "/oauth/token"
#define START_AGAIN "Run `terraform login` or `tofu login` again"

enum {
    PORT_FIRST = 23900,
    PORT_LAST = 23910,
    STATE_MAX_BYTES = 256,
    VERIFIER_MIN_BYTES = 43,
    VERIFIER_MAX_BYTES = 128,
    DESCRIPTION_MAX_BYTES = 200,
};

json_t *oauth_describe(const struct exchange *exchange)
{
    return exchange->options->login_by_paste
               ? NULL
               : json_pack("{ss s[s] ss ss s[ii]}", "client", CLIENT_ID, "grant_types",
                           "authz_code", "authz", "/oauth/authorize", "token", TOKEN_PATH, "ports",
                           PORT_FIRST, PORT_LAST);
}

static enum status check_client(const struct exchange *exchange, const struct strings *form,
                                struct error *err)
{
    if (exchange->options->login_by_paste) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "this server's login_method is paste. Make a token under Tokens on "
                            "the page, and paste it into the terminal");
    }
    return text_equals(http_form_value(form, "client_id"), CLIENT_ID)
               ? ST_OK
               : error_set(err, ST_INVALID, "the client_id is not " CLIENT_ID ". " START_AGAIN);
}

/* Compares whole strings, so that no error in parsing a URL can let another address in. */
static bool is_client_address(const char *uri)
{
    bool found = false;

    for (int port = PORT_FIRST; port <= PORT_LAST; port++) {
        SCOPED_FREE char *allowed = mem_printf("http://localhost:%d/login", port);

        found |= text_equals(uri, allowed);
    }
    return found;
}

static struct sha256 binding_of(struct span verifier_hash, const char *redirect_uri)
{
    return sha256_hmac(verifier_hash, span_of(redirect_uri));
}

/* What a client put in the address that it opened. Borrowed from the request. */
struct authorization {
    const char *redirect_uri;
    const char *state;
    struct sha256 binding; /* Keyed hash that ties a code to this client's PKCE verifier. */
};

/* Reads it from the request's query. No message quotes any of that. */
static enum status read_authorization(const struct exchange *exchange,
                                      struct authorization *authorization, struct error *err)
{
    const struct strings *query = &exchange->request->query;
    const char *redirect_uri = http_form_value(query, "redirect_uri");
    const char *state = http_form_value(query, "state");
    SCOPED(buf) challenge = {0};
    enum status status = check_client(exchange, query, err);

    if (status != ST_OK) {
        return status;
    }
    if (!is_client_address(redirect_uri)) {
        return error_set(err, ST_INVALID,
                         "the redirect_uri is not http://localhost:PORT/login with a port from %d "
                         "to %d, so this link is not from a client. " START_AGAIN,
                         PORT_FIRST, PORT_LAST);
    }
    if (!text_equals(http_form_value(query, "response_type"), "code")) {
        return error_set(err, ST_INVALID, "the response_type is not code. " START_AGAIN);
    }
    if (!text_equals(http_form_value(query, "code_challenge_method"), "S256") ||
        !text_add_base64url_decoded(&challenge,
                                    span_of(http_form_value(query, "code_challenge"))) ||
        challenge.len != SHA256_SIZE) {
        return error_set(err, ST_INVALID,
                         "the link has no code_challenge of the method S256. " START_AGAIN);
    }
    if (span_of(state).len == 0 || span_of(state).len > STATE_MAX_BYTES) {
        return error_set(err, ST_INVALID,
                         "the link has no state of 1 to %d bytes, and may have been cut short. "
                         "Copy all of it from the terminal",
                         STATE_MAX_BYTES);
    }
    *authorization =
        (struct authorization){redirect_uri, state, binding_of(buf_span(&challenge), redirect_uri)};
    return ST_OK;
}

static enum status parse_form(struct span body, struct strings *form, struct error *err)
{
    SCOPED_FREE char *text = span_dup(body);

    return strlen(text) == body.len && http_form_parse(text, form)
               ? ST_OK
               : error_refuse(err, CAUSE_MALFORMED,
                              "the form has a bad percent-escape, or a NUL. Write '%%' as %%25");
}

static enum status refuse_grant(struct exchange *exchange, const char *error, const char *message,
                                struct error *err)
{
    doc_set_text(exchange->error_members, "error", error);
    return error_set(err, ST_INVALID, "%s. " START_AGAIN, message);
}

static enum status redeem_code(struct exchange *exchange, const struct strings *form,
                               json_t **login, struct error *err)
{
    struct auth *auth = exchange->options->auth;
    struct credentials credentials = {.secret = http_form_value(form, "code"),
                                      .address = exchange->request->address};
    struct span verifier = span_of(http_form_value(form, "code_verifier"));
    struct sha256 verifier_hash = sha256_of(verifier);

    if (verifier.len < VERIFIER_MIN_BYTES || verifier.len > VERIFIER_MAX_BYTES) {
        return error_set(err, ST_INVALID,
                         "the form has no code_verifier of %d to %d characters. " START_AGAIN,
                         VERIFIER_MIN_BYTES, VERIFIER_MAX_BYTES);
    }
    enum status status = logins_redeem(
        auth, span_of(credentials.secret),
        binding_of(sha256_span(&verifier_hash), http_form_value(form, "redirect_uri")),
        credentials.address, login, err);
    if (status == ST_ABSENT) {
        exchange->request->reply.delay_ms = auth_note_failure(auth, &credentials);
        return refuse_grant(exchange, "invalid_grant",
                            "the code has expired, was used, or is from another login", err);
    }
    access_hide_fault(exchange, &credentials, status, err);
    return status;
}

static enum status trade_code(struct exchange *exchange, struct error *err)
{
    SCOPED(strings) form = {0};
    json_auto_t *login = NULL;
    int64_t expires_ms = 0;

    if (parse_form(exchange->bytes, &form, err) != ST_OK) {
        return ST_REFUSED;
    }
    enum status status = check_client(exchange, &form, err);
    if (status != ST_OK) {
        doc_set_text(exchange->error_members, "error", "invalid_client");
        return status;
    }
    if (!text_equals(http_form_value(&form, "grant_type"), "authorization_code")) {
        return refuse_grant(exchange, "unsupported_grant_type",
                            "the grant_type is not authorization_code", err);
    }
    status = redeem_code(exchange, &form, &login, err);
    if (status != ST_OK) {
        return status;
    }
    doc_copy_member(exchange->log_fields, login, "actor");
    doc_copy_member(exchange->log_fields, login, "name");
    units_parse_time(doc_text(login, "expires", ""), &expires_ms);
    int64_t left_ms =
        expires_ms - clock_wall_ms(ledger_options_of(exchange->options->ledger)->clock);
    return exchange_reply(exchange,
                          json_pack("{ss ss sI}", "access_token", doc_text(login, "secret", ""),
                                    "token_type", "bearer", "expires_in",
                                    (json_int_t)(left_ms > 0 ? left_ms / 1000 : 0)));
}

static void reword_failure(struct exchange *exchange)
{
    struct http_reply *reply = &exchange->request->reply;
    const char *usual = reply->status >= 500 ? "temporarily_unavailable" : "invalid_request";
    json_auto_t *body =
        json_pack("{ss so}", "error", doc_text(exchange->error_members, "error", usual),
                  "error_description", doc_string(reply->message));

    buf_truncate(&reply->body, 0);
    doc_dump(body, &reply->body);
}

static const struct route token_rows[] = {
    {"POST", TOKEN_PATH, trade_code, MAY_ANYBODY, .body = BODY_FORM},
};

const struct route_table oauth_routes = {
    .routes = token_rows,
    .route_count = COUNT_OF(token_rows),
    .reword_failure = reword_failure,
};

static struct login_request request_of(const struct exchange *exchange)
{
    return (struct login_request){
        .person = &exchange->caller,
        .certificate = exchange->request->certificate.name,
        .actor = exchange->actor,
        .lifetime_ms = exchange->options->login_lifetime_ms,
    };
}

static enum status read_description(const struct exchange *exchange, struct login_request *request,
                                    struct error *err)
{
    const struct parameter description = {"description", .text = &request->description};
    enum status status = exchange_read_body(exchange, &description, 1, err);
    struct span text = span_of(request->description);

    if (status == ST_OK && (text.len > DESCRIPTION_MAX_BYTES || !text_is_plain(text))) {
        return error_set(err, ST_INVALID,
                         "a description is one line of at most %d bytes. Shorten it",
                         DESCRIPTION_MAX_BYTES);
    }
    return status;
}

static enum status show_offer(struct exchange *exchange, struct error *err)
{
    struct login_request request = request_of(exchange);
    struct authorization authorization;
    json_t *offer = NULL;
    enum status status = read_authorization(exchange, &authorization, err);

    if (status == ST_OK) {
        status = logins_offer(exchange->options->auth, &request, &offer, err);
    }
    return status == ST_OK ? exchange_reply(exchange, offer) : status;
}

static enum status approve_login(struct exchange *exchange, struct error *err)
{
    struct login_request request = request_of(exchange);
    struct authorization authorization;
    SCOPED(buf) code = {0};
    SCOPED(buf) url = {0};
    enum status status = read_authorization(exchange, &authorization, err);

    if (status == ST_OK) {
        status = read_description(exchange, &request, err);
    }
    if (status == ST_OK) {
        status =
            logins_approve(exchange->options->auth, &request, authorization.binding, &code, err);
    }
    if (status != ST_OK) {
        return status;
    }
    buf_printf(&url, "%s?code=%s&state=", authorization.redirect_uri, buf_text(&code));
    text_add_url_encoded(&url, span_of(authorization.state), "");
    return exchange_reply(exchange, json_pack("{ss}", "redirect", buf_text(&url)));
}

static enum status create_login(struct exchange *exchange, struct error *err)
{
    struct login_request request = request_of(exchange);
    json_t *login = NULL;
    enum status status = read_description(exchange, &request, err);

    if (status == ST_OK) {
        status = logins_create(exchange->options->auth, &request, &login, err);
    }
    if (status != ST_OK) {
        return status;
    }
    doc_copy_member(exchange->log_fields, login, "name");
    return exchange_reply(exchange, login);
}

static enum status list_logins(struct exchange *exchange, struct error *err)
{
    json_auto_t *logins = NULL;
    enum status status = logins_list(exchange->options->auth,
                                     access_person_in_reach(exchange, ACTION_AUDIT), &logins, err);

    return status == ST_OK ? exchange_reply_by_name(exchange, "logins", logins) : status;
}

static enum status revoke_one(struct exchange *exchange, struct error *err)
{
    const char *reason = NULL;
    enum status status = exchange_reason(exchange, &reason, err);

    if (status == ST_OK) {
        status = logins_revoke(exchange->options->auth, exchange->id,
                               access_person_in_reach(exchange, ACTION_ADMIN), &exchange->actor,
                               reason, err);
    }
    if (status == ST_REFUSED && err->cause == CAUSE_NO_TOKEN) {
        json_auto_t *logins = NULL;

        logins_list(exchange->options->auth, access_person_in_reach(exchange, ACTION_ADMIN),
                    &logins, &(struct error){0});
        return unmatched_refuse_id(exchange, logins, "`tfledger login list` shows the names", err);
    }
    return status == ST_OK ? exchange_reply(exchange, json_pack("{ss}", "revoked", exchange->id))
                           : status;
}

/* clang-format off */
static const struct route rows[] = {
    {"GET",    "/v1/authorize",   show_offer,    MAY_SIGNED_IN, .body = BODY_NONE},
    {"POST",   "/v1/authorize",   approve_login, MAY_SIGNED_IN, .body = BODY_DOCUMENT},
    {"GET",    "/v1/logins",      list_logins,   MAY_SIGNED_IN, .body = BODY_NONE},
    {"POST",   "/v1/logins",      create_login,  MAY_SIGNED_IN, .body = BODY_DOCUMENT},
    {"DELETE", "/v1/logins/{id}", revoke_one,    MAY_SIGNED_IN, .body = BODY_NONE},
};
/* clang-format on */

const struct route_table login_routes = {.routes = rows, .route_count = COUNT_OF(rows)};
