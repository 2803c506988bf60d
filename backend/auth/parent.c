#include "backend/auth/parent.h"

#include "backend/auth/tokens.h"
#include "base/text.h"

static bool is_of_kind(const json_t *record, enum caller_kind kind)
{
    return text_equals(doc_text(record, "credential", NULL), caller_kind_name(kind));
}

static bool read_digest(const json_t *record, const char *key, struct sha256 *digest)
{
    return sha256_from_hex(doc_text(record, key, ""), digest);
}

/* Keyed with the secret, it is of no help in guessing a weak admin's token. */
static struct sha256 admin_proof(const struct parents *parents, struct span secret)
{
    return sha256_hmac(secret, sha256_span(&parents->admin_hash));
}

static void lower(int64_t *expires_ms, int64_t end_ms)
{
    if (end_ms != 0 && end_ms < *expires_ms) {
        *expires_ms = end_ms;
    }
}

/* The person's own expiry may be that of a session, which the login is meant to outlast. */
static enum status note_token(const struct parents *parents, const struct caller *person,
                              json_t *record, int64_t *expires_ms, struct error *err)
{
    SCOPED(caller) token = {0};
    enum status status = tokens_verify_hash(parents->tokens, person->token_hash, &token, err);

    lower(expires_ms, token.expires_ms);
    doc_set_text(record, "token_sha256", sha256_to_hex(person->token_hash).text);
    return status == ST_ABSENT ? error_refuse(err, CAUSE_UNAUTHENTICATED,
                                              "your token was just revoked. Sign in with another")
                               : status;
}

enum status parent_note(const struct parents *parents, const struct caller *person,
                        const char *certificate, json_t *record, int64_t *expires_ms,
                        struct error *err)
{
    doc_set_text(record, "credential", caller_kind_name(person->kind));
    json_object_set_new(record, "grants", grants_describe(&person->grants));
    switch (person->kind) {
    case CALLER_ANONYMOUS:
    case CALLER_ADMIN:
        return ST_OK;
    case CALLER_TOKEN:
        return note_token(parents, person, record, expires_ms, err);
    case CALLER_CERTIFICATE:
        doc_set_text(record, "certificate", certificate);
        lower(expires_ms, person->expires_ms);
        return ST_OK;
    case CALLER_OIDC:
        /* A job must not trade a JWT of minutes for a token of days. */
        return person->from_provider
                   ? ST_OK
                   : error_refuse(err, CAUSE_FORBIDDEN,
                                  "a JWT cannot be traded for a token that outlives it. Use the "
                                  "JWT itself, or sign in to the page through your provider");
    default:
        return caller_refuse_to_mint(err);
    }
}

void parent_copy(json_t *record, const json_t *from)
{
    static const char *const members[] = {"credential", "grants", "token_sha256", "certificate"};

    for (size_t i = 0; i < COUNT_OF(members); i++) {
        doc_copy_member(record, from, members[i]);
    }
}

void parent_bind(const struct parents *parents, json_t *record, struct span secret)
{
    doc_set_text(record, "secret_sha256", sha256_to_hex(sha256_of(secret)).text);
    if (is_of_kind(record, CALLER_ADMIN)) {
        doc_set_text(record, "admin_proof", sha256_to_hex(admin_proof(parents, secret)).text);
    }
}

/* For those whose grants the server keeps. */
static enum status ask_again(const struct parents *parents, const json_t *record,
                             struct caller *person, struct error *err)
{
    const struct certificate_verifier *verifier = &parents->certificates;
    struct client_certificate certificate = {doc_text(record, "certificate", NULL), "", 0};
    struct sha256 token_hash;

    if (read_digest(record, "token_sha256", &token_hash)) {
        return tokens_verify_hash(parents->tokens, token_hash, person, err);
    }
    return certificate.name != NULL && verifier->verify != NULL &&
                   verifier->verify(verifier->self, &certificate, person, err) == ST_OK
               ? ST_OK
               : ST_ABSENT;
}

enum status parent_check(const struct parents *parents, const json_t *record, struct span secret,
                         struct grants *grants, struct error *err)
{
    SCOPED(caller) person = {0};
    struct sha256 proof;

    if (is_of_kind(record, CALLER_OIDC) ||
        (is_of_kind(record, CALLER_ANONYMOUS) && parents->open) ||
        (read_digest(record, "admin_proof", &proof) &&
         sha256_equals(proof, admin_proof(parents, secret)))) {
        return grants_add_list(grants, json_object_get(record, "grants"), err);
    }
    enum status status = ask_again(parents, record, &person, err);
    grants_add_all(grants, &person.grants);
    return status;
}

bool parent_is_revoked(const struct parents *parents, const json_t *record)
{
    struct sha256 token_hash;

    return read_digest(record, "token_sha256", &token_hash) &&
           !tokens_has_seen(parents->tokens, token_hash);
}
