#include "backend/auth/oidc/oidc.h"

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

static enum status add_issuer(struct oidc *oidc, const struct section *section, struct error *err)
{
    const struct setting_value *url = section_value(section, "url");
    const struct trusted_issuer *twin = issuer_at(oidc, url->text);
    struct provider *provider = NULL;

    if (twin != NULL) {
        error_format(err, CAUSE_NONE,
                     "is also that of [issuer %s]; keep one section, with each audience in it",
                     twin->section->name);
        return section_blame(section, url, err);
    }
    if (provider_new(section, &provider, err) != ST_OK) {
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
    enum status status = ST_OK;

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

static bool is_our_audience(const struct section *issuer, const json_t *audience)
{
    const struct section_entry *ours = section_entry_next(issuer, "audience", NULL);

    while (ours != NULL && !text_equals(ours->value.text, json_string_value(audience))) {
        ours = section_entry_next(issuer, "audience", ours);
    }
    return ours != NULL;
}

static enum status check_audience(const struct section *issuer, const struct jwt *jwt,
                                  struct error *err)
{
    const json_t *audience = json_object_get(jwt->claims, "aud");
    bool found = is_our_audience(issuer, audience);

    for (size_t i = 0; i < json_array_size(audience) && !found; i++) {
        found = is_our_audience(issuer, json_array_get(audience, i));
    }
    if (!found) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT's audience (aud) is not this server. Ask for a JWT with the "
                            "`audience` of [issuer %s]",
                            issuer->name);
    }
    return ST_OK;
}

static enum status check_start(const struct oidc *oidc, const struct jwt *jwt, struct error *err)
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

static enum status admit(const struct oidc *oidc, const struct trusted_issuer *issuer,
                         const struct jwt *jwt, struct caller *caller, struct error *err)
{
    const char *subject = doc_text(jwt->claims, "sub", "");
    SCOPED_FREE char *name = mem_printf("%s:%s", issuer->section->name, subject);

    if (check_audience(issuer->section, jwt, err) != ST_OK ||
        check_start(oidc, jwt, err) != ST_OK) {
        return ST_REFUSED;
    }
    if (subject[0] == '\0') {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the JWT has no subject (sub). Have the issuer set one");
    }
    caller_set_name(caller, CALLER_OIDC, name);
    for (const struct section *rule = section_next(oidc->settings, "rule", NULL); rule != NULL;
         rule = section_next(oidc->settings, "rule", rule)) {
        if (rule_is_for(rule, issuer)) {
            rule_apply(rule, jwt->claims, &caller->grants);
        }
    }
    /* Anybody can get a JWT from a public issuer, so one without a grant is not signed in. */
    if (caller->grants.count == 0) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "no rule grants anything to %s. Compare the JWT's claims with the "
                            "server's [rule] sections",
                            caller->actor);
    }
    return ST_OK;
}

static enum status identify(const struct oidc *oidc, struct span text, bool check_signature,
                            struct caller *caller, struct error *err)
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
    return admit(oidc, issuer, &jwt, caller, err);
}

static enum status verify(void *self, struct span jwt, struct caller *caller, struct error *err)
{
    return identify(self, jwt, true, caller, err);
}

static enum status read_unverified(void *self, struct span jwt, struct caller *caller,
                                   struct error *err)
{
    return identify(self, jwt, false, caller, err);
}

struct jwt_verifier oidc_verifier(struct oidc *oidc)
{
    return (struct jwt_verifier){
        .verify = verify, .read_unverified = read_unverified, .self = oidc};
}

void oidc_checkup(struct oidc *oidc, struct findings *findings)
{
    for (size_t i = 0; i < oidc->count; i++) {
        const char *name = oidc->issuers[i].section->name;
        struct jwks *keys = NULL;
        struct error err;

        if (provider_fetch_keys(oidc->issuers[i].provider, &keys, &err) != ST_OK) {
            findings_add(findings, FINDING_FAILURE, "oidc.keys",
                         "Check its url, jwks_url and ca_file.", "issuer %s: %s", name,
                         err.message);
        } else if (jwks_count_usable(keys) == 0) {
            findings_add(findings, FINDING_FAILURE, "oidc.keys",
                         "Have it sign with RSA of 2048 bits or more, ECDSA or Ed25519.",
                         "issuer %s publishes no key that can be used", name);
        } else {
            findings_add(findings, FINDING_OK, "oidc.keys", NULL,
                         "issuer %s publishes a key that can be used", name);
        }
        jwks_free(keys);
    }
}
