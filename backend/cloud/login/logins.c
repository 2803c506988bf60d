/* People's own tokens, under /v1. */
#include "backend/auth/logins.h"
#include "backend/api/access.h"
#include "backend/api/unmatched.h"
#include "backend/cloud/login/login.h"
#include "backend/cloud/login/oauth.h"
#include "base/text.h"

enum {
    DESCRIPTION_MAX_BYTES = 200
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

/* Whose logins the caller may see and revoke. NULL: everybody's. */
static const char *reach_of(const struct exchange *exchange)
{
    return access_allows(exchange, ACTION_ADMIN, NULL) ? NULL : exchange->caller.actor;
}

static enum status show_offer(struct exchange *exchange, struct error *err)
{
    struct login_request request = request_of(exchange);
    struct authorization authorization;
    json_t *offer = NULL;
    enum status status = oauth_read_authorization(exchange, &authorization, err);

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
    enum status status = oauth_read_authorization(exchange, &authorization, err);

    if (status == ST_OK) {
        status =
            logins_approve(exchange->options->auth, &request, authorization.binding, &code, err);
    }
    if (status != ST_OK) {
        return status;
    }
    oauth_add_redirect(&url, &authorization, buf_span(&code));
    return exchange_reply(exchange, json_pack("{ss}", "redirect", buf_text(&url)));
}

static enum status create_login(struct exchange *exchange, struct error *err)
{
    struct login_request request = request_of(exchange);
    json_t *login = NULL;
    const struct parameter description = {"description", .text = &request.description};
    enum status status = exchange_read_body(exchange, &description, 1, err);
    struct span text = span_of(request.description);

    if (status == ST_OK && (text.len > DESCRIPTION_MAX_BYTES || !text_is_plain(text))) {
        return error_set(err, ST_INVALID,
                         "a description is one line of at most %d bytes. Shorten it",
                         DESCRIPTION_MAX_BYTES);
    }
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
    enum status status = logins_list(exchange->options->auth, reach_of(exchange), &logins, err);

    return status == ST_OK ? exchange_reply_by_name(exchange, "logins", logins) : status;
}

static enum status revoke_one(struct exchange *exchange, struct error *err)
{
    const char *reason = NULL;
    enum status status = exchange_reason(exchange, &reason, err);

    if (status == ST_OK) {
        status = logins_revoke(exchange->options->auth, exchange->id, reach_of(exchange),
                               &exchange->actor, reason, err);
    }
    if (status == ST_REFUSED && err->cause == CAUSE_NO_TOKEN) {
        json_auto_t *logins = NULL;

        logins_list(exchange->options->auth, reach_of(exchange), &logins, &(struct error){0});
        return unmatched_refuse_id(exchange, logins, "`tfledger login list` shows the names", err);
    }
    return status == ST_OK ? exchange_reply(exchange, json_pack("{ss}", "revoked", exchange->id))
                           : status;
}

/* clang-format off */
static const struct route rows[] = {
    {"GET",    "/v1/authorize",   show_offer,    MAY_SIGNED_IN, .body = BODY_NONE},
    {"POST",   "/v1/authorize",   approve_login, MAY_SIGNED_IN, .body = BODY_NONE},
    {"GET",    "/v1/logins",      list_logins,   MAY_SIGNED_IN, .body = BODY_NONE},
    {"POST",   "/v1/logins",      create_login,  MAY_SIGNED_IN, .body = BODY_DOCUMENT},
    {"DELETE", "/v1/logins/{id}", revoke_one,    MAY_SIGNED_IN, .body = BODY_NONE},
};
/* clang-format on */

const struct route_table login_routes = {.routes = rows, .route_count = COUNT_OF(rows)};
