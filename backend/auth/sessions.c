#include "backend/auth/sessions.h"

#include <inttypes.h>
#include <string.h>

#include "backend/auth/session_log.h"
#include "backend/auth/tokens.h"
#include "backend/journal/entry.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wait_limit.h"

struct sessions {
    struct session_log *log;
    struct tokens *tokens;
    const struct clock *clock;
    int64_t lifetime_ms;
    struct sha256 admin_hash;
    struct wait_limit unknown;
};

struct session {
    int64_t number;
    struct sha256 secret;
    int64_t expires_ms;
    json_t *record;
};

static void session_release(struct session *session)
{
    json_decref(session->record);
}

struct sessions *sessions_new(const struct auth_options *options, struct tokens *tokens)
{
    struct sessions *sessions = mem_alloc(sizeof(*sessions));

    *sessions = (struct sessions){
        .log = session_log_new(options->journals, options->clock),
        .tokens = tokens,
        .clock = options->clock,
        .lifetime_ms = options->session_ms,
        .admin_hash = sha256_of(span_of(options->admin_token)),
    };
    return sessions;
}

void sessions_free(struct sessions *sessions)
{
    session_log_free(sessions->log);
    free(sessions);
}

/* The admin's token may be weak. Keyed with the secret, this is of no help in guessing it. */
static struct sha256 admin_proof(const struct sessions *sessions, const struct sha256 *secret)
{
    return sha256_hmac(sha256_span(secret), sha256_span(&sessions->admin_hash));
}

static bool has_digest(const json_t *record, const char *key, struct sha256 expected)
{
    struct sha256 stored;

    return sha256_from_hex(doc_text(record, key, ""), &stored) && sha256_equals(stored, expected);
}

enum status sessions_start(struct sessions *sessions, struct caller *caller, const char *address,
                           struct buf *ticket, struct error *err)
{
    struct actor actor = {.name = caller->actor, .address = address};
    json_auto_t *fields = record_new(KIND_SIGN_IN, &actor, NULL);
    int64_t expires_ms = clock_wall_ms(sessions->clock) + sessions->lifetime_ms;
    struct sha256 secret;
    int64_t number = 0;

    if (caller->expires_ms == 0 || expires_ms < caller->expires_ms) {
        caller->expires_ms = expires_ms;
    }
    random_fill(secret.bytes, sizeof(secret.bytes));
    doc_set_text(fields, "secret_sha256", sha256_to_hex(sha256_of(sha256_span(&secret))).text);
    doc_set_time(fields, "expires", caller->expires_ms);
    doc_set_text(fields, "credential", caller_kind_name(caller->kind));
    if (caller->kind == CALLER_ADMIN) {
        doc_set_text(fields, "admin_proof", sha256_to_hex(admin_proof(sessions, &secret)).text);
    } else if (caller->kind == CALLER_TOKEN) {
        doc_set_text(fields, "token_sha256", sha256_to_hex(caller->token_hash).text);
    } else if (caller->from_provider) {
        doc_set_flag(fields, "from_provider", true);
    }
    json_object_set_new(fields, "grants", grants_describe(&caller->grants));

    enum status status = session_log_append(sessions->log, fields, &number, err);
    if (status == ST_OK) {
        buf_printf(ticket, "%" PRId64 ".%s", number, sha256_to_hex(secret).text);
    }
    return status;
}

int64_t sessions_time_left_ms(const struct sessions *sessions, const struct caller *caller)
{
    return caller->expires_ms - clock_wall_ms(sessions->clock);
}

static bool parse_ticket(const char *ticket, struct session *session)
{
    struct span digits = {ticket, strcspn(ticket, ".")};

    return ticket[digits.len] == '.' &&
           text_to_number(digits, ENTRY_NUMBER_MAX, &session->number) &&
           sha256_from_hex(ticket + digits.len + 1, &session->secret);
}

static bool has_its_secret(const struct session *session)
{
    return has_digest(session->record, "secret_sha256", sha256_of(sha256_span(&session->secret)));
}

bool sessions_is_unknown(struct sessions *sessions, const char *ticket)
{
    SCOPED(session) session = {0};

    if (!parse_ticket(ticket, &session)) {
        return false;
    }
    session.record = session_log_recall(sessions->log, session.number);
    return !has_its_secret(&session);
}

/* ST_ABSENT: the ticket is wrong, has expired, or was signed out. */
static enum status find(struct sessions *sessions, const char *ticket, struct session *session,
                        struct error *err)
{
    if (!parse_ticket(ticket, session)) {
        return ST_ABSENT;
    }
    bool unknown = sessions_is_unknown(sessions, ticket);
    if (unknown && !wait_limit_enter(&sessions->unknown)) {
        return error_set(err, ST_UNAVAILABLE, "too many unknown sessions wait to be checked");
    }
    enum status status = session_log_read(sessions->log, session->number, &session->record, err);
    if (unknown) {
        wait_limit_leave(&sessions->unknown);
    }
    if (status != ST_OK) {
        return status;
    }
    if (!has_its_secret(session) ||
        !units_parse_time(doc_text(session->record, "expires", ""), &session->expires_ms) ||
        clock_wall_ms(sessions->clock) >= session->expires_ms) {
        return ST_ABSENT;
    }
    return session_log_check_open(sessions->log, session->number, err);
}

/* ST_ABSENT: the credential that it was started with is no longer good. */
static enum status recall_caller(struct sessions *sessions, const struct session *session,
                                 struct caller *caller, struct error *err)
{
    const json_t *record = session->record;
    struct sha256 token_hash;

    if (sha256_from_hex(doc_text(record, "token_sha256", ""), &token_hash)) {
        return tokens_verify_hash(sessions->tokens, token_hash, caller, err);
    }
    if (has_digest(record, "admin_proof", admin_proof(sessions, &session->secret))) {
        caller->kind = CALLER_ADMIN;
    } else if (text_equals(doc_text(record, "credential", NULL), caller_kind_name(CALLER_OIDC))) {
        caller->kind = CALLER_OIDC;
        caller->from_provider = doc_flag(record, "from_provider");
    } else {
        return ST_ABSENT;
    }
    text_copy(caller->actor, sizeof(caller->actor), doc_text(record, "actor", ""));
    return grants_add_list(&caller->grants, json_object_get(record, "grants"), err) == ST_OK
               ? ST_OK
               : ST_ABSENT;
}

enum status sessions_verify(struct sessions *sessions, const char *ticket, struct caller *caller,
                            struct error *err)
{
    SCOPED(session) session = {0};
    enum status status = find(sessions, ticket, &session, err);

    if (status == ST_OK) {
        status = recall_caller(sessions, &session, caller, err);
        caller->expires_ms = session.expires_ms;
    }
    return status == ST_ABSENT
               ? error_refuse(err, CAUSE_UNAUTHENTICATED,
                              "the session has expired, was signed out, or its token is no longer "
                              "valid. Sign in again")
               : status;
}

enum status sessions_end(struct sessions *sessions, const char *ticket, const char *address,
                         struct error *err)
{
    SCOPED(session) session = {0};
    enum status status = find(sessions, ticket, &session, err);
    int64_t number = 0;

    if (status != ST_OK) {
        return status == ST_ABSENT ? ST_OK : status;
    }
    struct actor actor = {.name = doc_text(session.record, "actor", ""), .address = address};
    json_auto_t *fields = record_new(KIND_SIGN_OUT, &actor, NULL);
    doc_set_number(fields, "session", session.number);
    return session_log_append(sessions->log, fields, &number, err);
}
