#include "backend/auth/parent.h"

#include "backend/auth/tokens.h"
#include "base/text.h"

static bool is_of_kind(const struct parent *parent, enum caller_kind kind)
{
    return text_equals(parent->credential, caller_kind_name(kind));
}

/* Ties a login or session to the admin's token. The hash is keyed with the record's own secret, so
 * that it is of no help in guessing a weak token. */
static struct sha256 admin_proof(struct auth *auth, struct span secret)
{
    return sha256_hmac(secret, sha256_span(&auth->admin_hash));
}

void parent_note(json_t *record, const struct caller *person, const char *certificate)
{
    json_auto_t *grants = grants_describe(&person->grants);
    struct sha256_hex token = sha256_to_hex(person->token_hash);
    struct parent parent = {
        .credential = caller_kind_name(person->kind),
        .grants = grants,
        .token_sha256 = person->kind == CALLER_TOKEN ? token.text : NULL,
        .certificate = person->kind == CALLER_CERTIFICATE ? certificate : NULL,
        .claims = person->claims,
        .from_provider = person->from_provider,
    };

    field_put_parent_inline(record, NULL, parent);
}

void parent_bind(struct auth *auth, json_t *record, struct span secret)
{
    struct parent parent = parent_decode(record);

    doc_set_text(record, "secret_sha256", sha256_to_hex(sha256_of(secret)).text);
    if (is_of_kind(&parent, CALLER_ADMIN)) {
        doc_set_text(record, "admin_proof", sha256_to_hex(admin_proof(auth, secret)).text);
    }
}

/* A parent that is a stored token, a certificate or a JWT gives the grants that it has now. Any
 * other gives the grants in the record. */
static enum status recall_person(struct auth *auth, const struct token_record *record,
                                 struct span secret, struct caller *person, struct error *err)
{
    const struct parent *parent = &record->parent;
    struct client_certificate certificate = {parent->certificate, "", 0};
    struct sha256 digest;

    if (token_record_digest(parent->token_sha256, &digest)) {
        return tokens_verify_hash(auth, digest, person, err);
    }
    if (certificate.name != NULL) {
        return caller_from_certificate(auth->options.certificates, &certificate, person, err) ==
                       ST_OK
                   ? ST_OK
                   : ST_ABSENT;
    }
    if (token_record_digest(record->admin_proof, &digest) &&
        sha256_equals(digest, admin_proof(auth, secret))) {
        person->kind = CALLER_ADMIN;
    } else if (is_of_kind(parent, CALLER_OIDC)) {
        person->kind = CALLER_OIDC;
        person->from_provider = parent->from_provider;
    } else if (is_of_kind(parent, CALLER_ANONYMOUS) && auth->open) {
        person->kind = CALLER_ANONYMOUS;
    } else {
        return ST_ABSENT;
    }
    text_copy(person->actor, sizeof(person->actor), authorship_name(record->by));
    text_copy(person->display_name, sizeof(person->display_name), record->by.actor_name);
    if (parent->claims != NULL) {
        const struct jwt_verifier *jwt = &auth->options.jwt;

        return jwt->regrant != NULL && jwt->regrant(jwt->self, parent->claims, person) ? ST_OK
                                                                                       : ST_ABSENT;
    }
    return grants_add_list(&person->grants, parent->grants, err);
}

/* If damage may hide its revocation, a login or session counts as ended, since it is easy to sign
 * in again. */
enum status parent_verify(struct auth *auth, struct token_cache *cache, struct span secret,
                          struct token *token, struct caller *person, struct error *err)
{
    enum status status = token_cache_find(cache, sha256_of(secret), token, err);

    if (status != ST_OK) {
        return status;
    }
    return token->doubt != NULL ? ST_ABSENT
                                : recall_person(auth, &token->record, secret, person, err);
}

bool parent_is_revoked(struct auth *auth, const struct parent *parent)
{
    struct sha256 token_hash;

    return token_record_digest(parent->token_sha256, &token_hash) &&
           !token_cache_has_seen(auth->tokens, token_hash);
}

void parent_limit_view(struct auth *auth, const struct token *token, json_t *view)
{
    struct sha256 token_hash;
    int64_t end_ms = token_record_digest(token->record.parent.token_sha256, &token_hash)
                         ? token_cache_seen_end_ms(auth->tokens, token_hash)
                         : 0;

    if (end_ms != 0 && end_ms < token->expires_ms) {
        doc_set_time(view, "expires", end_ms);
        if (auth_now_ms(auth) >= end_ms) {
            doc_set_text(view, "status", "expired");
        }
    }
}
