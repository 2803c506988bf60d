#include "backend/auth/oidc/oidc.h"

#include <string.h>

#include "backend/auth/oidc/job_claims.h"
#include "backend/auth/oidc/key_cache.h"
#include "backend/auth/oidc/rule.h"
#include "base/text.h"
#include "base/units.h"

struct trusted_issuer {
    const struct section *section;
    struct provider *provider;
    struct key_cache *keys;
};

struct oidc {
    const struct settings *settings;
    const struct clock *clock;
    struct trusted_issuer *issuers;
    size_t count;
};

/* The sign-in that an ID token must belong to. NULL means that the JWT was sent as a password. */
struct sign_in {
    const char *issuer;
    const char *nonce;
};

static const char *client_of(const struct section *issuer)
{
    return section_value(issuer, "client_id")->text;
}

static const struct trusted_issuer *issuer_at(const struct oidc *oidc, const char *url)
{
    for (size_t i = 0; i < oidc->count; i++) {
        if (text_equals(section_value(oidc->issuers[i].section, "url")->text, url)) {
            return &oidc->issuers[i];
        }
    }
    return NULL;
}

static bool rule_is_for(const struct section *rule, const struct trusted_issuer *issuer)
{
    return text_equals(section_value(rule, "issuer")->text, issuer->section->name);
}

static enum status check_purpose(const struct oidc *oidc, const struct section *section,
                                 struct error *err)
{
    if (client_of(section) == NULL && section_value(section, "audience")->text == NULL) {
        error_format(err, CAUSE_NONE,
                     "needs a line `audience = ...`, or `client_id = ...` to sign people in");
        return section_blame(section, NULL, err);
    }
    if (client_of(section) != NULL && oidc->settings->public_url.text == NULL) {
        error_format(err, CAUSE_NONE, "needs the setting public_url, for browsers to come back to");
        return section_blame(section, section_value(section, "client_id"), err);
    }
    return ST_OK;
}

static enum status check_public_url(const char *url, struct error *err)
{
    if (url != NULL && (!provider_url_is_safe(url, true) ||
                        strpbrk(strstr(url, "://") + strlen("://"), "/?#") != NULL)) {
        return error_set(err, ST_INVALID,
                         "public_url must be like https://state.example.com, with no path or "
                         "final slash; http:// is for loopback only");
    }
    return ST_OK;
}

static enum status add_issuer(struct oidc *oidc, const struct section *section, struct error *err)
{
    const struct setting_value *url = section_value(section, "url");
    const struct trusted_issuer *duplicate = issuer_at(oidc, url->text);
    struct provider *provider = NULL;

    if (duplicate != NULL) {
        error_format(err, CAUSE_NONE,
                     "is also that of [issuer %s]; keep one section, with each audience in it",
                     duplicate->section->name);
        return section_blame(section, url, err);
    }
    if (check_purpose(oidc, section, err) != ST_OK ||
        provider_new(section, &provider, err) != ST_OK) {
        return ST_INVALID;
    }
    oidc->issuers = mem_resize(oidc->issuers, oidc->count + 1, sizeof(*oidc->issuers));
    oidc->issuers[oidc->count++] =
        (struct trusted_issuer){section, provider, key_cache_new(provider, oidc->clock)};
    return ST_OK;
}

static enum status check_rule(const struct oidc *oidc, const struct section *rule,
                              struct error *err)
{
    for (size_t i = 0; i < oidc->count; i++) {
        if (rule_is_for(rule, &oidc->issuers[i])) {
            return rule_check(rule, err);
        }
    }
    error_format(err, CAUSE_NONE, "must be the NAME of an [issuer NAME] section");
    return section_blame(rule, section_value(rule, "issuer"), err);
}

enum status oidc_new(const struct settings *settings, const struct clock *clock, struct oidc **oidc,
                     struct error *err)
{
    struct oidc *made = mem_alloc(sizeof(*made));
    enum status status = check_public_url(settings->public_url.text, err);

    *made = (struct oidc){.settings = settings, .clock = clock};
    for (const struct section *issuer = section_next(settings, "issuer", NULL);
         issuer != NULL && status == ST_OK; issuer = section_next(settings, "issuer", issuer)) {
        status = add_issuer(made, issuer, err);
    }
    for (const struct section *rule = section_next(settings, "rule", NULL);
         rule != NULL && status == ST_OK; rule = section_next(settings, "rule", rule)) {
        status = check_rule(made, rule, err);
    }
    if (status != ST_OK) {
        oidc_free(made);
        return status;
    }
    *oidc = made;
    return ST_OK;
}

void oidc_free(struct oidc *oidc)
{
    if (oidc == NULL) {
        return;
    }
    for (size_t i = 0; i < oidc->count; i++) {
        key_cache_free(oidc->issuers[i].keys);
        provider_free(oidc->issuers[i].provider);
    }
    free(oidc->issuers);
    free(oidc);
}

static bool has_audience(const struct jwt *jwt, const char *party)
{
    const json_t *audience = json_object_get(jwt->claims, "aud");

    return text_equals(json_string_value(audience), party) || doc_has_text(audience, party);
}

static enum status check_id_token(const struct section *issuer, const struct jwt *jwt,
                                  const struct sign_in *sign_in, struct error *err)
{
    const char *client = client_of(issuer);
    const char *fault =
        !text_equals(issuer->name, sign_in->issuer) ? "is from another issuer (iss)"
        : !has_audience(jwt, client) || !text_equals(doc_text(jwt->claims, "azp", client), client)
            ? "is not for this `client_id` (aud, azp)"
        : !text_equals(doc_text(jwt->claims, "nonce", NULL), sign_in->nonce)
            ? "is not for this sign-in (nonce)"
            : NULL;

    return fault == NULL
               ? ST_OK
               : error_refuse(err, CAUSE_UNAUTHENTICATED, "the ID token %s. Check [issuer %s]",
                              fault, sign_in->issuer);
}

/* A JWT whose audience includes the page's client_id is an ID token. It is accepted as a password
 * only if `audience` lists that client_id too. */
static enum status check_audience(const struct section *issuer, const struct jwt *jwt,
                                  struct error *err)
{
    bool for_page = has_audience(jwt, client_of(issuer));
    bool found = false;

    for (const struct section_entry *ours = section_entry_next(issuer, "audience", NULL);
         ours != NULL && !found; ours = section_entry_next(issuer, "audience", ours)) {
        found = for_page ? text_equals(ours->value.text, client_of(issuer))
                         : has_audience(jwt, ours->value.text);
    }
    if (!found) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT's audience (aud) is not this server. Ask for a JWT with the "
                            "`audience` of [issuer %s]",
                            issuer->name);
    }
    return ST_OK;
}

static enum status check_not_before(const struct oidc *oidc, const struct jwt *jwt,
                                    struct error *err)
{
    int64_t now_ms = clock_wall_ms(oidc->clock);
    const char *fault = jwt->not_before_ms > now_ms + JWT_LEEWAY_MS ? "is not valid yet (nbf)"
                        : jwt->issued_ms > now_ms + JWT_LEEWAY_MS ? "was issued in the future (iat)"
                                                                  : NULL;

    if (fault != NULL) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT %s. Check this server's clock, which says %s", fault,
                            units_time(now_ms).text);
    }
    return ST_OK;
}

/* The caller keeps only the claims that its rules read, since a session puts them on record. */
static void apply_rules(const struct oidc *oidc, const struct trusted_issuer *issuer,
                        const json_t *claims, struct caller *caller)
{
    json_decref(caller->claims);
    caller->claims = json_object();
    doc_copy_member(caller->claims, claims, "iss");
    for (const struct section *rule = section_next(oidc->settings, "rule", NULL); rule != NULL;
         rule = section_next(oidc->settings, "rule", rule)) {
        const char *name = NULL;
        json_t *value = NULL;

        if (!rule_is_for(rule, issuer) || !rule_apply(rule, claims, &caller->grants)) {
            continue;
        }
        json_object_foreach ((json_t *)claims, name, value) {
            if (rule_reads_claim(rule, name)) {
                json_object_set_new(caller->claims, name, json_deep_copy(value));
            }
        }
    }
}

static enum status apply_claims(const struct oidc *oidc, const struct trusted_issuer *issuer,
                                const struct jwt *jwt, const struct sign_in *sign_in,
                                struct caller *caller, struct error *err)
{
    const char *subject = doc_text(jwt->claims, "sub", "");
    SCOPED_FREE char *name = mem_printf("%s:%s", issuer->section->name, subject);
    enum status addressed = sign_in != NULL ? check_id_token(issuer->section, jwt, sign_in, err)
                                            : check_audience(issuer->section, jwt, err);

    if (addressed != ST_OK || check_not_before(oidc, jwt, err) != ST_OK) {
        return ST_REFUSED;
    }
    if (subject[0] == '\0') {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT has no subject (sub). Have the issuer set one");
    }
    caller_set_name(caller, CALLER_OIDC, name);
    caller->from_provider = sign_in != NULL;
    caller->verified = job_claims_read(jwt->claims);
    apply_rules(oidc, issuer, jwt->claims, caller);
    /* Anybody can get a JWT from a public issuer, so one without a grant is not signed in. */
    if (caller->grants.count == 0) {
        return error_refuse(err, sign_in != NULL ? CAUSE_FORBIDDEN : CAUSE_UNAUTHENTICATED,
                            "no rule grants anything to %s. Compare the JWT's claims with the "
                            "server's [rule] sections",
                            caller->actor);
    }
    return ST_OK;
}

static enum status identify_bearer(const struct oidc *oidc, struct span text, bool check_signature,
                                   const struct sign_in *sign_in, struct caller *caller,
                                   struct error *err)
{
    SCOPED(jwt) jwt = {0};

    if (jwt_parse(text, &jwt, err) != ST_OK) {
        return ST_REFUSED;
    }
    const struct trusted_issuer *issuer = issuer_at(oidc, doc_text(jwt.claims, "iss", NULL));
    if (issuer == NULL) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT's issuer (iss) is not one that this server trusts. It must "
                            "equal the `url` of an [issuer] section");
    }
    enum status status = check_signature ? key_cache_verify(issuer->keys, &jwt, err) : ST_OK;
    if (status != ST_OK) {
        return error_wrap(err, status, "issuer %s", issuer->section->name);
    }
    caller_set_expiry(caller, jwt.expires_ms + JWT_LEEWAY_MS, text);
    return apply_claims(oidc, issuer, &jwt, sign_in, caller, err);
}

static enum status verify_jwt(void *self, struct span jwt, struct caller *caller, struct error *err)
{
    return identify_bearer(self, jwt, true, NULL, caller, err);
}

static enum status read_unverified(void *self, struct span jwt, struct caller *caller,
                                   struct error *err)
{
    return identify_bearer(self, jwt, false, NULL, caller, err);
}

static bool regrant(void *self, const json_t *claims, struct caller *caller)
{
    const struct trusted_issuer *issuer = issuer_at(self, doc_text(claims, "iss", NULL));

    if (issuer != NULL) {
        apply_rules(self, issuer, claims, caller);
    }
    return caller->grants.count > 0;
}

static void list_rule_grants(void *self, json_t *lists)
{
    const struct oidc *oidc = self;

    for (const struct section *rule = section_next(oidc->settings, "rule", NULL); rule != NULL;
         rule = section_next(oidc->settings, "rule", rule)) {
        json_t *grants = json_array();

        for (const struct section_entry *grant = section_entry_next(rule, "grant", NULL);
             grant != NULL; grant = section_entry_next(rule, "grant", grant)) {
            json_array_append_new(grants, doc_string(grant->value.text));
        }
        json_object_set_new(lists, rule->name, grants);
    }
}

struct jwt_verifier oidc_verifier(struct oidc *oidc)
{
    return (struct jwt_verifier){.verify = verify_jwt,
                                 .read_unverified = read_unverified,
                                 .regrant = regrant,
                                 .list_grants = list_rule_grants,
                                 .self = oidc};
}

void oidc_checkup(struct oidc *oidc, struct findings *findings)
{
    for (size_t i = 0; i < oidc->count; i++) {
        const char *name = oidc->issuers[i].section->name;
        json_auto_t *keys = NULL;
        struct error err;

        if (provider_fetch_keys(oidc->issuers[i].provider, &keys, &err) != ST_OK) {
            findings_add(findings, FINDING_FAILURE, "oidc.keys",
                         "Check its url, jwks_url and ca_file.", "issuer %s: %s", name,
                         err.message);
        } else if (!jwks_has_usable(keys)) {
            findings_add(findings, FINDING_FAILURE, "oidc.keys",
                         "Have it sign with RSA of 2048 bits or more, ECDSA or Ed25519.",
                         "issuer %s publishes no key that can be used", name);
        } else {
            findings_add(findings, FINDING_OK, "oidc.keys", NULL,
                         "issuer %s publishes a key that can be used", name);
        }
    }
}

void oidc_list_providers(const struct oidc *oidc, struct strings *names)
{
    for (size_t i = 0; oidc != NULL && i < oidc->count; i++) {
        if (client_of(oidc->issuers[i].section) != NULL) {
            strings_add(names, span_of(oidc->issuers[i].section->name));
        }
    }
}

enum status oidc_find_provider(const struct oidc *oidc, const char *name,
                               struct provider **provider, struct error *err)
{
    for (size_t i = 0; oidc != NULL && i < oidc->count; i++) {
        const struct section *section = oidc->issuers[i].section;

        if (text_equals(section->name, name) && client_of(section) != NULL) {
            *provider = oidc->issuers[i].provider;
            return ST_OK;
        }
    }
    return error_set(err, ST_INVALID,
                     "no provider of that name signs people in. /v1/sign-in lists those that do");
}

enum status oidc_verify_id_token(const struct oidc *oidc, const char *issuer, struct span jwt,
                                 const char *nonce, struct caller *caller, struct error *err)
{
    enum status status =
        identify_bearer(oidc, jwt, true, &(struct sign_in){issuer, nonce}, caller, err);

    return status == ST_OK && oidc_now_ms(oidc) >= caller->expires_ms
               ? caller_refuse_expired(caller, err)
               : status;
}

int64_t oidc_now_ms(const struct oidc *oidc)
{
    return clock_wall_ms(oidc->clock);
}
