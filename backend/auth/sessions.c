#include "backend/auth/sessions.h"

#include <inttypes.h>
#include <string.h>

#include "backend/auth/parent.h"
#include "backend/auth/tokens.h"
#include "base/random.h"
#include "base/text.h"

#define NAME_PREFIX "session-"

static enum status check_daily_limit(void *auth, const struct token_table *table, json_t *fields,
                                     struct error *err)
{
    if (token_table_made_today(table, fields, auth_now_ms(auth)) >= SIGN_INS_PER_DAY_MAX) {
        return error_refuse(
            err, CAUSE_TOO_MANY_SIGN_INS,
            "you have signed in %d times today, which is the limit. Try again after "
            "midnight UTC. A script needs no session: it can send its token with each request",
            SIGN_INS_PER_DAY_MAX);
    }
    return ST_OK;
}

enum status sessions_start(struct auth *auth, struct caller *caller, const char *address,
                           struct buf *ticket, struct error *err)
{
    struct actor actor = {
        .name = caller->actor, .display_name = caller_display_name(caller), .address = address};
    json_auto_t *fields = record_new(KIND_SIGN_IN, &actor, NULL);
    int64_t expires_ms = auth_now_ms(auth) + auth->options.session_ms;
    SCOPED(entry) appended = {0};
    struct sha256 secret;

    if (caller->expires_ms == 0 || expires_ms < caller->expires_ms) {
        caller->expires_ms = expires_ms;
    }
    random_fill(secret.bytes, sizeof(secret.bytes));
    doc_set_time(fields, "expires", caller->expires_ms);
    parent_note(fields, caller, NULL);
    parent_bind(auth, fields, sha256_span(&secret));

    enum status status =
        token_cache_append_if(auth->sessions, check_daily_limit, auth, fields, &appended, err);
    if (status == ST_OK) {
        buf_printf(ticket, "%" PRId64 ".%s", appended.number, sha256_to_hex(secret).text);
    }
    return status;
}

int64_t sessions_time_left_ms(const struct auth *auth, const struct caller *caller)
{
    return caller->expires_ms - auth_now_ms(auth);
}

static bool parse_ticket(const char *ticket, int64_t *number, struct sha256 *secret)
{
    struct span digits = {ticket, strcspn(ticket, ".")};

    return ticket[digits.len] == '.' && text_to_number(digits, ENTRY_NUMBER_MAX, number) &&
           sha256_from_hex(ticket + digits.len + 1, secret);
}

bool sessions_is_unknown(struct auth *auth, const char *ticket)
{
    int64_t number = 0;
    struct sha256 secret;

    return parse_ticket(ticket, &number, &secret) &&
           !token_cache_has_seen(auth->sessions, sha256_of(sha256_span(&secret)));
}

enum status sessions_verify(struct auth *auth, const char *ticket, struct caller *caller,
                            struct error *err)
{
    SCOPED(token) session = {0};
    int64_t number = 0;
    struct sha256 secret;
    enum status status =
        parse_ticket(ticket, &number, &secret)
            ? parent_verify(auth, auth->sessions, sha256_span(&secret), &session, caller, err)
            : ST_ABSENT;

    /* The secret that it was started with may have been rotated since. */
    session.expires_ms = token_earlier_end(session.expires_ms, caller->expires_ms);
    if (status == ST_ABSENT || (status == ST_OK && (session.number != number ||
                                                    auth_now_ms(auth) >= session.expires_ms))) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the session has expired, was signed out, or its token is no longer "
                            "valid. Sign in again");
    }
    caller->expires_ms = session.expires_ms;
    return status;
}

enum status sessions_end(struct auth *auth, const char *ticket, const char *address,
                         struct error *err)
{
    SCOPED(token) session = {0};
    int64_t number = 0;
    struct sha256 secret;
    enum status status =
        parse_ticket(ticket, &number, &secret)
            ? token_cache_find(auth->sessions, sha256_of(sha256_span(&secret)), &session, err)
            : ST_ABSENT;

    if (status != ST_OK || auth_now_ms(auth) >= session.expires_ms) {
        return status == ST_ABSENT ? ST_OK : status;
    }
    struct actor actor = {.name = authorship_name(session.record.by),
                          .display_name = session.record.by.actor_name,
                          .address = address};
    json_auto_t *fields = record_new(KIND_SIGN_OUT, &actor, NULL);
    doc_set_number(fields, "session", session.number);
    return token_cache_append_if(auth->sessions, NULL, NULL, fields, NULL, err);
}

struct session_filter {
    struct auth *auth;
    const char *person;
};

static json_t *describe_if_open(void *self, const struct token *token, bool in_doubt)
{
    const struct session_filter *filter = self;

    if (in_doubt ||
        (filter->person != NULL && !text_equals(token->record.by.actor, filter->person)) ||
        parent_is_revoked(filter->auth, &token->record.parent)) {
        return NULL;
    }
    json_auto_t *view = token_describe(token->json, false, auth_now_ms(filter->auth));
    SCOPED_FREE char *name = mem_printf(NAME_PREFIX "%010" PRId64, token->number);
    doc_set_text(view, "name", name);
    doc_copy_member(view, token->json, "address");
    parent_limit_view(filter->auth, token, view);
    return text_equals(doc_text(view, "status", ""), "active") ? json_incref(view) : NULL;
}

enum status sessions_list(struct auth *auth, const char *person, json_t **list, struct error *err)
{
    struct session_filter filter = {auth, person};
    json_auto_t *parents = NULL; /* Listed so that parent_is_revoked is up to date. */
    enum status status = tokens_list(auth, &parents, err);

    return status == ST_OK ? token_cache_list(auth->sessions, describe_if_open, &filter, list, err)
                           : status;
}

/* Also adds the session's owner to the record of its end. */
static enum status check_session_owner(void *person, const struct token_table *table,
                                       json_t *fields, struct error *err)
{
    const struct token *token =
        token_table_by_name(table, entry_file(token_record_decode(fields).session).text);

    if (token == NULL || (person != NULL && !text_equals(token->record.by.actor, person))) {
        return error_refuse(err, CAUSE_NO_TOKEN,
                            "there is no session of that name that you may revoke. `tfledger "
                            "session list` shows the names");
    }
    doc_set_text(fields, "person", token->record.by.actor);
    return ST_OK;
}

enum status sessions_revoke(struct auth *auth, const char *name, const char *person,
                            const struct actor *actor, const char *reason, struct error *err)
{
    json_auto_t *fields = record_new(KIND_SIGN_OUT, actor, reason);
    int64_t number = 0;

    if (span_starts_with(span_of(name), NAME_PREFIX)) {
        const char *digits = name + strlen(NAME_PREFIX);

        if (text_to_number(span_of(digits + strspn(digits, "0")), ENTRY_NUMBER_MAX, &number)) {
            doc_set_number(fields, "session", number);
            doc_set_text(fields, "name", name);
        }
    }
    return token_cache_append_if(auth->sessions, check_session_owner, (void *)person, fields, NULL,
                                 err);
}
