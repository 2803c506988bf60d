#include "backend/auth/oidc/rule_set.h"

#include <pthread.h>

#include "backend/auth/oidc/rule.h"
#include "base/text.h"

struct rule_set {
    pthread_mutex_t mutex;
    const struct settings *current;
    struct settings reloaded; /* Zeroed until the first replacement. */
};

struct rule_set *rule_set_new(const struct settings *settings)
{
    struct rule_set *rules = mem_alloc(sizeof(*rules));

    pthread_mutex_init(&rules->mutex, NULL);
    rules->current = settings;
    return rules;
}

void rule_set_free(struct rule_set *rules)
{
    if (rules != NULL) {
        settings_release(&rules->reloaded);
        pthread_mutex_destroy(&rules->mutex);
        free(rules);
    }
}

void rule_set_replace(struct rule_set *rules, struct settings *settings)
{
    pthread_mutex_lock(&rules->mutex);
    settings_release(&rules->reloaded);
    rules->reloaded = *settings;
    rules->current = &rules->reloaded;
    pthread_mutex_unlock(&rules->mutex);
    *settings = (struct settings){0};
}

/* With the mutex held. */
static const struct section *next_rule_of(const struct rule_set *rules, const char *issuer,
                                          const struct section *rule)
{
    do {
        rule = section_next(rules->current, "rule", rule);
    } while (rule != NULL && !text_equals(section_value(rule, "issuer")->text, issuer));
    return rule;
}

void rule_set_apply(struct rule_set *rules, const char *issuer, const json_t *claims,
                    struct caller *caller)
{
    SCOPED(strings) read = {0};

    pthread_mutex_lock(&rules->mutex);
    for (const struct section *rule = NULL; (rule = next_rule_of(rules, issuer, rule)) != NULL;) {
        if (rule_apply(rule, claims, &caller->grants)) {
            rule_list_claims(rule, &read);
        }
    }
    pthread_mutex_unlock(&rules->mutex);

    json_decref(caller->claims);
    caller->claims = json_object();
    doc_copy_member(caller->claims, claims, "iss");
    for (size_t i = 0; i < read.count; i++) {
        const json_t *value = json_object_get(claims, read.items[i]);

        if (value != NULL) {
            json_object_set_new(caller->claims, read.items[i], json_deep_copy(value));
        }
    }
}

void rule_set_list_missing(struct rule_set *rules, const char *issuer, const json_t *claims,
                           struct strings *names)
{
    SCOPED(strings) read = {0};

    pthread_mutex_lock(&rules->mutex);
    for (const struct section *rule = NULL; (rule = next_rule_of(rules, issuer, rule)) != NULL;) {
        rule_list_claims(rule, &read);
    }
    pthread_mutex_unlock(&rules->mutex);

    for (size_t i = 0; i < read.count; i++) {
        if (json_object_get(claims, read.items[i]) == NULL) {
            strings_add(names, span_of(read.items[i]));
        }
    }
}

void rule_set_list_grants(struct rule_set *rules, json_t *lists)
{
    pthread_mutex_lock(&rules->mutex);
    for (const struct section *rule = section_next(rules->current, "rule", NULL); rule != NULL;
         rule = section_next(rules->current, "rule", rule)) {
        json_t *grants = json_array();

        for (const struct section_entry *grant = section_entry_next(rule, "grant", NULL);
             grant != NULL; grant = section_entry_next(rule, "grant", grant)) {
            json_array_append_new(grants, doc_string(grant->value.text));
        }
        json_object_set_new(lists, rule->name, grants);
    }
    pthread_mutex_unlock(&rules->mutex);
}
