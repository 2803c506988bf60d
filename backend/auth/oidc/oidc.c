#include "backend/auth/oidc/oidc.h"

#include <string.h>

#include "backend/auth/oidc/display_name.h"
#include "backend/auth/oidc/job_claims.h"
#include "backend/auth/oidc/key_cache.h"
#include "backend/auth/oidc/rule.h"
#include "backend/auth/oidc/rule_set.h"
#include "backend/ledger/records/authorship.h"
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
    struct rule_set *rules;
};

/* The sign-in that an ID token must belong to. NULL means that the JWT was sent as a password. */
struct sign_in {
    const char *issuer;
    const char *nonce;
    const char *access_token; /* NULL if the provider gave none. */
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

    *made = (struct oidc){.settings = settings, .clock = clock, .rules = rule_set_new(settings)};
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
    rule_set_free(oidc->rules);
    free(oidc->issuers);
    free(oidc);
}

/* A rule that was written for another issuer must not apply to the one that runs under its name. */
static enum status check_issuer_runs(const struct oidc *oidc, const struct section *section,
                                     struct error *err)
{
    const struct trusted_issuer *running = issuer_at(oidc, section_value(section, "url")->text);

    if (running == NULL || !text_equals(running->section->name, section->name)) {
        error_format(err, CAUSE_NONE, "is new, or has another url. Restart the node to trust it");
        return section_blame(section, NULL, err);
    }
    return ST_OK;
}

enum status oidc_reload_rules(struct oidc *oidc, struct error *err)
{
    const struct settings *started = oidc->settings;
    SCOPED(settings) fresh = {0};
    struct oidc *trial = NULL;

    settings_init(&fresh);
    enum status status =
        settings_set(&fresh, setting_find("config"), SOURCE_FLAG, started->config.text, err);
    if (status == ST_OK && started->public_url.source > SOURCE_FILE) {
        status = settings_set(&fresh, setting_find("public_url"), SOURCE_FLAG,
                              started->public_url.text, err);
    }
    if (status == ST_OK) {
        status = settings_load(&fresh, 0, err);
    }
    if (status == ST_OK) {
        status = oidc_new(&fresh, oidc->clock, &trial, err);
    }
    for (size_t i = 0; status == ST_OK && i < trial->count; i++) {
        status = check_issuer_runs(oidc, trial->issuers[i].section, err);
    }
    oidc_free(trial);
    if (status == ST_OK) {
        rule_set_replace(oidc->rules, &fresh);
    }
    return status;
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

/* A provider may keep claims out of the ID token. Grants must not depend on whether UserInfo
 * happens to answer, but a person can sign in without a name. */
static enum status add_user_info(const struct oidc *oidc, const struct trusted_issuer *issuer,
                                 const char *access_token, json_t *claims, struct error *err)
{
    SCOPED_FREE char *name = display_name_of(claims, issuer->section->name);
    SCOPED(strings) missing = {0};
    json_auto_t *info = NULL;

    rule_set_list_missing(oidc->rules, issuer->section->name, claims, &missing);
    if (access_token == NULL || (missing.count == 0 && name != NULL)) {
        return ST_OK;
    }
    enum status status = provider_fetch_user_info(issuer->provider, access_token, &info, err);
    if (status != ST_OK) {
        return status == ST_ABSENT || missing.count == 0
                   ? ST_OK
                   : error_wrap(err, status, "ask UserInfo for the claim %s", missing.items[0]);
    }
    if (!json_equal(json_object_get(info, "sub"), json_object_get(claims, "sub"))) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "UserInfo is about another subject (sub) than the ID token. Check the "
                            "provider of [issuer %s]",
                            issuer->section->name);
    }
    /* Each of the two says only whether its own email is verified. */
    if (json_object_get(claims, "email") == NULL) {
        json_object_del(claims, "email_verified");
    } else if (!json_equal(json_object_get(info, "email"), json_object_get(claims, "email"))) {
        json_object_del(info, "email_verified");
    }
    json_object_update_missing(claims, info);
    return ST_OK;
}

/* For a person in over 200 groups, Entra sends only a note that there are groups. The rules would
 * then give fewer grants than they are meant to. */
static enum status check_none_withheld(const struct oidc *oidc, const struct trusted_issuer *issuer,
                                       const json_t *claims, enum cause cause, struct error *err)
{
    const json_t *elsewhere = json_object_get(claims, "_claim_names");
    bool has_groups = json_object_get(claims, "hasgroups") != NULL;
    SCOPED(strings) missing = {0};

    if (elsewhere != NULL || has_groups) {
        rule_set_list_missing(oidc->rules, issuer->section->name, claims, &missing);
    }
    for (size_t i = 0; i < missing.count; i++) {
        const char *name = missing.items[i];

        if (json_object_get(elsewhere, name) != NULL ||
            (has_groups && text_equals(name, "groups"))) {
            return error_refuse(err, cause,
                                "the provider left out the claim %s, which the rules need. Entra "
                                "does so for a person in over 200 groups. Have it send only the "
                                "groups that are assigned to the application, or use app roles",
                                name);
        }
    }
    return ST_OK;
}

static enum status grant_by_rules(const struct oidc *oidc, const struct trusted_issuer *issuer,
                                  const json_t *claims, struct caller *caller, struct error *err)
{
    enum cause cause = caller->from_provider ? CAUSE_FORBIDDEN : CAUSE_UNAUTHENTICATED;
    SCOPED(strings) missing = {0};

    if (check_none_withheld(oidc, issuer, claims, cause, err) != ST_OK) {
        return ST_REFUSED;
    }
    rule_set_apply(oidc->rules, issuer->section->name, claims, caller);
    if (caller->grants.count > 0) {
        return ST_OK;
    }
    /* Anybody can get a JWT from a public issuer, so one without a grant is not signed in. */
    error_format(err, cause,
                 "no rule grants anything to %s. Compare the JWT's claims with the server's [rule] "
                 "sections",
                 actor_label(caller->actor, caller_display_name(caller)).text);
    if (caller->from_provider) {
        rule_set_list_missing(oidc->rules, issuer->section->name, claims, &missing);
    }
    for (size_t i = 0; i < missing.count; i++) {
        error_append(err, "%s%s", i == 0 ? ". The provider sent no claim " : " or ",
                     missing.items[i]);
    }
    return ST_REFUSED;
}

static enum status apply_claims(const struct oidc *oidc, const struct trusted_issuer *issuer,
                                struct jwt *jwt, const struct sign_in *sign_in,
                                struct caller *caller, struct error *err)
{
    const char *subject = doc_text(jwt->claims, "sub", "");
    SCOPED_FREE char *name = mem_printf("%s:%s", issuer->section->name, subject);
    enum status status = sign_in != NULL ? check_id_token(issuer->section, jwt, sign_in, err)
                                         : check_audience(issuer->section, jwt, err);

    if (status != ST_OK || check_not_before(oidc, jwt, err) != ST_OK) {
        return ST_REFUSED;
    }
    if (subject[0] == '\0') {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT has no subject (sub). Have the issuer set one");
    }
    caller_set_name(caller, CALLER_OIDC, name);
    caller->from_provider = sign_in != NULL;
    caller->verified = job_claims_read(jwt->claims);
    if (sign_in != NULL) {
        status = oidc_now_ms(oidc) >= caller->expires_ms
                     ? caller_refuse_expired(caller, err)
                     : add_user_info(oidc, issuer, sign_in->access_token, jwt->claims, err);
    }
    SCOPED_FREE char *display_name = display_name_of(jwt->claims, issuer->section->name);
    text_copy(caller->display_name, sizeof(caller->display_name), display_name);
    return status == ST_OK ? grant_by_rules(oidc, issuer, jwt->claims, caller, err) : status;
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
    const struct oidc *oidc = self;
    const struct trusted_issuer *issuer = issuer_at(oidc, doc_text(claims, "iss", NULL));

    if (issuer != NULL) {
        rule_set_apply(oidc->rules, issuer->section->name, claims, caller);
    }
    return caller->grants.count > 0;
}

static void list_rule_grants(void *self, json_t *lists)
{
    const struct oidc *oidc = self;

    rule_set_list_grants(oidc->rules, lists);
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

enum status oidc_identify_person(const struct oidc *oidc, const char *issuer, const json_t *tokens,
                                 const char *nonce, struct caller *caller, struct error *err)
{
    struct sign_in sign_in = {issuer, nonce, doc_text(tokens, "access_token", NULL)};
    enum status status = identify_bearer(oidc, span_of(doc_text(tokens, "id_token", "")), true,
                                         &sign_in, caller, err);

    caller->expires_ms = 0;
    return status;
}

int64_t oidc_now_ms(const struct oidc *oidc)
{
    return clock_wall_ms(oidc->clock);
}
