#include "backend/auth/tokens.h"
#include "backend/api/handlers.h"
#include "backend/api/shown.h"
#include "backend/api/unmatched.h"
#include "base/text.h"
#include "base/units.h"

static enum status check_patterns(struct exchange *exchange, const struct grants *grants,
                                  struct error *err)
{
    SCOPED(strings) patterns = {0};

    for (size_t i = 0; i < grants->count; i++) {
        if (!text_equals(grants->items[i].pattern, "*")) {
            strings_add(&patterns, span_of(grants->items[i].pattern));
        }
    }
    return unmatched_check_patterns(exchange, &patterns, err);
}

enum status token_create(struct exchange *exchange, struct error *err)
{
    SCOPED(grants) grants = {0};
    struct token_request request = {.name = "", .grants = &grants, .actor = exchange->actor};
    const json_t *wanted = NULL;
    const char *lifetime = NULL;
    json_t *token = NULL;
    const struct parameter body[] = {
        {"name", .text = &request.name},
        {"grants", .json = &wanted},
        {"expires_in", .text = &lifetime},
    };
    enum status status = exchange->caller.kind == CALLER_LOGIN
                             ? caller_refuse_to_mint(err)
                             : exchange_read_body(exchange, body, COUNT_OF(body), err);

    if (status == ST_OK) {
        status = grants_add_list(&grants, wanted, err);
    }
    if (status == ST_OK && lifetime != NULL &&
        (!units_parse_duration(lifetime, &request.lifetime_ms) || request.lifetime_ms == 0)) {
        return error_set(err, ST_INVALID,
                         "a token's lifetime must be above 0, such as 30d or 12h. Leave it out, "
                         "and the token never expires");
    }
    if (status == ST_OK) {
        status = check_patterns(exchange, &grants, err);
    }
    if (status == ST_OK) {
        status = tokens_create(exchange->options->auth, &request, &token, err);
    }
    if (status != ST_OK) {
        return status;
    }
    doc_set_text(exchange->log_fields, "name", request.name);
    return exchange_reply(exchange, token);
}

enum status token_list(struct exchange *exchange, struct error *err)
{
    json_auto_t *tokens = NULL;
    enum status status = tokens_list(exchange->options->auth, &tokens, err);

    return status == ST_OK ? exchange_reply_by_name(exchange, "tokens", tokens) : status;
}

enum status token_revoke(struct exchange *exchange, struct error *err)
{
    const char *reason = NULL;
    enum status status = exchange_reason(exchange, &reason, err);

    if (status == ST_OK) {
        status =
            tokens_revoke(exchange->options->auth, exchange->id, &exchange->actor, reason, err);
    }
    if (status == ST_REFUSED && err->cause == CAUSE_NO_TOKEN) {
        json_auto_t *tokens = NULL;

        tokens_list(exchange->options->auth, &tokens, &(struct error){0});
        return unmatched_refuse_id(exchange, tokens, "`tfledger token list` shows the names", err);
    }
    return status == ST_OK ? exchange_reply(exchange, json_pack("{ss}", "revoked", exchange->id))
                           : status;
}

enum status token_whoami(struct exchange *exchange, struct error *err)
{
    const struct caller *caller = &exchange->caller;
    json_t *view = json_object();

    (void)err;
    doc_set_text(view, "actor", caller->actor);
    doc_set_text(view, "actor_name", caller_display_name(caller));
    doc_set_text(view, "kind", caller_kind_name(caller->kind));
    doc_set_text(view, "login", exchange->actor.login);
    doc_set_text(view, "revision", shown_caller_revision(caller).text);
    json_object_set_new(view, "grants", grants_describe(&caller->grants));
    if (caller->expires_ms != 0) {
        doc_set_time(view, "expires", caller->expires_ms);
    }
    return exchange_reply(exchange, view);
}
