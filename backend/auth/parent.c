#include "backend/auth/parent.h"

#include "backend/auth/tokens.h"
#include "base/text.h"

struct parents parents_of(const struct auth_options *options, struct tokens *tokens)
{
    return (struct parents){tokens, options->certificate, options->jwt,
                            sha256_of(span_of(options->admin_token)),
                            .open = options->admin_token == NULL};
}

static bool is_of_kind(const struct parent *parent, enum caller_kind kind)
{
    return text_equals(parent->credential, caller_kind_name(kind));
}

/* Keyed with the secret, it is of no help in guessing a weak admin's token. */
static struct sha256 admin_proof(const struct parents *parents, struct span secret)
{
    return sha256_hmac(secret, sha256_span(&parents->admin_hash));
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

void parent_bind(const struct parents *parents, json_t *record, struct span secret)
{
    struct parent parent = parent_decode(record);

    doc_set_text(record, "secret_sha256", sha256_to_hex(sha256_of(secret)).text);
    if (is_of_kind(&parent, CALLER_ADMIN)) {
        doc_set_text(record, "admin_proof", sha256_to_hex(admin_proof(parents, secret)).text);
    }
}

/* Tokens, certificates and claims get the grants that they have now. The others have those of their
 * record. */
static enum status recall_person(const struct parents *parents, const struct token_record *record,
                                 struct span secret, struct caller *person, struct error *err)
{
    const struct certificate_verifier *verifier = &parents->certificates;
    const struct parent *parent = &record->parent;
    struct client_certificate certificate = {parent->certificate, "", 0};
    struct sha256 digest;

    if (token_record_digest(parent->token_sha256, &digest)) {
        return tokens_verify_hash(parents->tokens, digest, person, err);
    }
    if (certificate.name != NULL && verifier->verify != NULL) {
        return verifier->verify(verifier->self, &certificate, person, err) == ST_OK ? ST_OK
                                                                                    : ST_ABSENT;
    }
    if (token_record_digest(record->admin_proof, &digest) &&
        sha256_equals(digest, admin_proof(parents, secret))) {
        person->kind = CALLER_ADMIN;
    } else if (is_of_kind(parent, CALLER_OIDC)) {
        person->kind = CALLER_OIDC;
        person->from_provider = parent->from_provider;
    } else if (is_of_kind(parent, CALLER_ANONYMOUS) && parents->open) {
        person->kind = CALLER_ANONYMOUS;
    } else {
        return ST_ABSENT;
    }
    text_copy(person->actor, sizeof(person->actor), authorship_name(record->by));
    if (parent->claims != NULL) {
        const struct jwt_verifier *jwt = &parents->jwt;

        return jwt->regrant != NULL && jwt->regrant(jwt->self, parent->claims, person) ? ST_OK
                                                                                       : ST_ABSENT;
    }
    return grants_add_list(&person->grants, parent->grants, err);
}

/* Signing in again is cheap, so a token in doubt just ends. */
enum status parent_verify(const struct parents *parents, struct token_cache *cache,
                          struct span secret, struct token *token, struct caller *person,
                          struct error *err)
{
    enum status status = token_cache_find(cache, sha256_of(secret), token, err);

    if (status != ST_OK) {
        return status;
    }
    return token->doubt != NULL ? ST_ABSENT
                                : recall_person(parents, &token->record, secret, person, err);
}

bool parent_is_revoked(const struct parents *parents, const struct parent *parent)
{
    struct sha256 token_hash;

    return token_record_digest(parent->token_sha256, &token_hash) &&
           !tokens_has_seen(parents->tokens, token_hash);
}
