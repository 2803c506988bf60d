#include "backend/auth/logins.h"

#include <string.h>

#include "backend/auth/daily_limit.h"
#include "backend/auth/parent.h"
#include "backend/auth/token_cache.h"
#include "backend/auth/tokens.h"
#include "base/random.h"
#include "base/revision.h"
#include "base/text.h"

/* After the form of a stored token's secret, so that logs and scanners know these too. */
#define SECRET_SUFFIX "_login"
#define CODE_SUFFIX "_code"

/* A journal of their own, since a release that knows nothing of parents would honour them for
 * good. A code is a draft under its token's name, so the one append that makes the token spends
 * the code. */
static const struct token_journal journal = {
    .name = "system/logins",
    .draft_kind = KIND_LOGIN_APPROVE,
    .create_kind = KIND_LOGIN_CREATE,
    .revoke_kind = KIND_LOGIN_REVOKE,
    .forget_ms = INT64_C(30) * 24 * 3600 * 1000,
};

struct logins {
    struct token_cache *cache;
    const struct clock *clock;
    struct parents parents;
};

struct logins *logins_new(const struct auth_options *options, struct tokens *tokens)
{
    struct logins *logins = mem_alloc(sizeof(*logins));

    *logins = (struct logins){
        .cache = token_cache_new(&journal, options->journals, options->clock),
        .clock = options->clock,
        .parents = {tokens, options->certificate, sha256_of(span_of(options->admin_token)),
                    .open = options->admin_token == NULL},
    };
    return logins;
}

void logins_free(struct logins *logins)
{
    token_cache_free(logins->cache);
    free(logins);
}

static bool has_form(struct span text, const char *suffix)
{
    size_t len = text.len > strlen(suffix) ? text.len - strlen(suffix) : 0;

    return tokens_is_secret(span_slice(text, 0, len)) &&
           span_equals(span_slice(text, len, SIZE_MAX), span_of(suffix));
}

bool logins_is_secret(struct span text)
{
    return has_form(text, SECRET_SUFFIX);
}

bool logins_is_unknown(struct logins *logins, struct span secret)
{
    return (logins_is_secret(secret) || has_form(secret, CODE_SUFFIX)) &&
           !token_cache_has_seen(logins->cache, sha256_of(secret));
}

static json_t *describe(const struct logins *logins, const json_t *record, bool in_doubt)
{
    json_t *view = token_describe(record, in_doubt, clock_wall_ms(logins->clock));

    doc_copy_member(view, record, "description");
    doc_copy_member(view, record, "address");
    return view;
}

static void set_fresh_name(json_t *record)
{
    unsigned char bytes[8];
    char hex[2 * sizeof(bytes) + 1];

    random_fill(bytes, sizeof(bytes));
    text_from_bytes_hex(hex, bytes, sizeof(bytes));
    SCOPED_FREE char *name = mem_printf("login-%s", hex);
    doc_set_text(record, "name", name);
}

static enum status note_request(struct logins *logins, const struct login_request *request,
                                json_t *record, const char *expiry_key, struct error *err)
{
    int64_t expires_ms = clock_wall_ms(logins->clock) + request->lifetime_ms;
    enum status status = parent_note(&logins->parents, request->person, request->certificate,
                                     record, &expires_ms, err);

    set_fresh_name(record);
    doc_set_text(record, "description", request->description);
    doc_set_time(record, expiry_key, expires_ms);
    return status;
}

enum status logins_offer(struct logins *logins, const struct login_request *request, json_t **offer,
                         struct error *err)
{
    json_auto_t *record = json_object();
    enum status status = note_request(logins, request, record, "expires", err);

    if (status == ST_OK) {
        *offer = json_pack("{so}", "actor", doc_string(request->person->actor));
        doc_copy_member(*offer, record, "grants");
        doc_copy_member(*offer, record, "expires");
    }
    return status;
}

/* Every node holds them all in memory, and anybody who can sign in can make them. */
static enum status check_room(void *self, const struct token_table *table, json_t *fields,
                              struct error *err)
{
    const struct logins *logins = self;
    int64_t now_ms = clock_wall_ms(logins->clock);
    size_t count = 0;

    if (token_table_made_today(table, fields, now_ms) >= LOGINS_PER_DAY_MAX) {
        return error_refuse(
            err, CAUSE_TOO_MANY_LOGINS,
            "you have made %d logins today, which is the limit, and revoked ones count. "
            "Use one that you have, or try again after midnight UTC",
            LOGINS_PER_DAY_MAX);
    }
    for (size_t i = 0; i < table->count; i++) {
        const struct token *at = &table->tokens[i];

        count += at->expires_ms > now_ms && daily_limit_is_shared(at->record, fields);
    }
    return count < LOGINS_PER_PERSON_MAX
               ? ST_OK
               : error_refuse(err, CAUSE_TOO_MANY_LOGINS,
                              "you have %d logins, which is the limit. Revoke one under Tokens on "
                              "the page",
                              LOGINS_PER_PERSON_MAX);
}

static void add_secret(const struct logins *logins, json_t *fields, const char *suffix,
                       struct buf *secret)
{
    tokens_add_secret(secret);
    buf_add_text(secret, suffix);
    parent_bind(&logins->parents, fields, buf_span(secret));
}

static enum status issue(struct logins *logins, struct token_condition condition, json_t *fields,
                         json_t **login, struct error *err)
{
    SCOPED(entry) appended = {0};
    SCOPED(buf) secret = {0};

    add_secret(logins, fields, SECRET_SUFFIX, &secret);
    enum status status = token_cache_append_if(logins->cache, condition, fields, &appended, err);
    if (status == ST_OK) {
        *login = describe(logins, appended.record, false);
        doc_set_text(*login, "secret", buf_text(&secret));
    }
    return status;
}

enum status logins_create(struct logins *logins, const struct login_request *request,
                          json_t **login, struct error *err)
{
    json_auto_t *fields = record_new(journal.create_kind, &request->actor, NULL);
    enum status status = note_request(logins, request, fields, "expires", err);

    return status == ST_OK
               ? issue(logins, (struct token_condition){check_room, logins}, fields, login, err)
               : status;
}

enum status logins_approve(struct logins *logins, const struct login_request *request,
                           struct sha256 binding, struct buf *code, struct error *err)
{
    json_auto_t *fields = record_new(journal.draft_kind, &request->actor, NULL);
    SCOPED(entry) appended = {0};
    enum status status = note_request(logins, request, fields, "token_expires", err);

    if (status != ST_OK) {
        return status;
    }
    doc_set_time(fields, "expires", clock_wall_ms(logins->clock) + LOGIN_CODE_MS);
    doc_set_text(fields, "binding", sha256_to_hex(binding).text);
    add_secret(logins, fields, CODE_SUFFIX, code);
    return token_cache_append_if(logins->cache, (struct token_condition){check_room, logins},
                                 fields, &appended, err);
}

struct found {
    json_t *record;
    int64_t expires_ms;
};

static void found_release(struct found *found)
{
    json_decref(found->record);
}

/* Logging in again is cheap, so one in doubt just ends. */
static enum status take(void *self, const struct token_table *table, const struct token *token,
                        struct error *err)
{
    (void)table;
    (void)err;
    *(struct found *)self = (struct found){json_deep_copy(token->record), token->expires_ms};
    return token->in_doubt ? ST_ABSENT : ST_OK;
}

/* ST_ABSENT: there is none, or its parent has ended. */
static enum status find(struct logins *logins, struct span secret, struct found *found,
                        struct grants *grants, struct error *err)
{
    enum status status =
        token_cache_use(logins->cache, sha256_of(secret), (struct token_user){take, found}, err);

    return status == ST_OK ? parent_check(&logins->parents, found->record, secret, grants, err)
                           : status;
}

static enum status check_unspent(void *code_hash, const struct token_table *table, json_t *fields,
                                 struct error *err)
{
    (void)fields;
    (void)err;
    return token_table_by_hash(table, *(struct sha256 *)code_hash) != NULL ? ST_OK : ST_ABSENT;
}

enum status logins_redeem(struct logins *logins, struct span code, struct sha256 binding,
                          const char *address, json_t **login, struct error *err)
{
    SCOPED(found) draft = {0};
    SCOPED(grants) grants = {0};
    struct sha256 code_hash = sha256_of(code);
    struct sha256 bound;
    enum status status =
        has_form(code, CODE_SUFFIX) ? find(logins, code, &draft, &grants, err) : ST_ABSENT;

    if (status != ST_OK) {
        return status;
    }
    if (clock_wall_ms(logins->clock) >= draft.expires_ms ||
        !sha256_from_hex(doc_text(draft.record, "binding", ""), &bound) ||
        !sha256_equals(bound, binding)) {
        return ST_ABSENT;
    }
    struct actor actor = {.name = doc_text(draft.record, "actor", ""), .address = address};
    json_auto_t *fields = record_new(journal.create_kind, &actor, NULL);
    parent_copy(fields, draft.record);
    doc_copy_member(fields, draft.record, "name");
    doc_copy_member(fields, draft.record, "description");
    doc_set_text(fields, "expires", doc_text(draft.record, "token_expires", ""));
    return issue(logins, (struct token_condition){check_unspent, &code_hash}, fields, login, err);
}

static bool belongs_to(const struct token *token, const char *person)
{
    return token != NULL && !token->is_draft &&
           (person == NULL || text_equals(doc_text(token->record, "actor", NULL), person));
}

enum status logins_list(struct logins *logins, const char *person, json_t **list, struct error *err)
{
    const struct token_table *table = NULL;
    enum status status = tokens_refresh(logins->parents.tokens, err);

    if (status == ST_OK) {
        status = token_cache_open(logins->cache, FRESH_NOW, &table, err);
    }
    if (status != ST_OK) {
        return status;
    }
    *list = json_array();
    for (size_t i = 0; i < table->count; i++) {
        const struct token *at = &table->tokens[i];

        if (belongs_to(at, person) && !parent_is_revoked(&logins->parents, at->record)) {
            json_array_append_new(*list, describe(logins, at->record, at->in_doubt));
        }
    }
    token_cache_close(logins->cache);
    return ST_OK;
}

struct revoker {
    const char *person;
    const char *revision;
};

/* Also notes whose it is. */
static enum status check_owner(void *self, const struct token_table *table, json_t *fields,
                               struct error *err)
{
    const struct revoker *revoker = self;
    const struct token *token = token_table_by_name(table, doc_text(fields, "name", ""));

    if (!belongs_to(token, revoker->person)) {
        return error_refuse(err, CAUSE_NO_TOKEN,
                            "there is no login of that name that you may revoke");
    }
    doc_set_text(fields, "person", doc_text(token->record, "actor", NULL));
    return revision_check(revoker->revision, revision_of(token->record), "the login", err);
}

enum status logins_revoke(struct logins *logins, const char *name, const char *person,
                          const struct actor *actor, const char *reason, struct error *err)
{
    json_auto_t *fields = record_new(journal.revoke_kind, actor, reason);
    struct revoker revoker = {person, actor->revision};
    SCOPED(entry) appended = {0};

    doc_set_text(fields, "name", name);
    return token_cache_append_if(logins->cache, (struct token_condition){check_owner, &revoker},
                                 fields, &appended, err);
}

enum status logins_verify(struct logins *logins, struct span secret, struct caller *caller,
                          struct error *err)
{
    SCOPED(found) found = {0};
    enum status status = find(logins, secret, &found, &caller->grants, err);

    if (status == ST_ABSENT) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "this login was revoked, or has ended with the credential that it came "
                            "from. Run `terraform login` or `tofu login` again");
    }
    if (status == ST_OK) {
        caller->kind = CALLER_LOGIN;
        text_copy(caller->actor, sizeof(caller->actor), doc_text(found.record, "actor", ""));
        text_copy(caller->login, sizeof(caller->login), doc_text(found.record, "name", ""));
        caller_set_expiry(caller, found.expires_ms, secret);
    }
    return status;
}
