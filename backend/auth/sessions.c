#include "backend/auth/sessions.h"

#include <inttypes.h>
#include <string.h>

#include "backend/auth/parent.h"
#include "base/random.h"
#include "base/text.h"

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
