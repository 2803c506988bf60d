/* The [rule] sections in force, which can be replaced while requests use them. Safe from any
 * thread. `issuer` is always the NAME of an [issuer] section. */
#pragma once

#include "backend/auth/caller.h"
#include "settings/settings.h"

/* Borrows `settings`, whose rules have passed rule_check. */
struct rule_set *rule_set_new(const struct settings *settings);
void rule_set_free(struct rule_set *rules);

/* Takes over `settings`, whose rules have passed rule_check, and leaves it zeroed. */
void rule_set_replace(struct rule_set *rules, struct settings *settings);

/* Adds the grants that `claims` earn. The caller keeps only the issuer and the claims that its
 * rules read, since a session puts them on record. */
void rule_set_apply(struct rule_set *rules, const char *issuer, const json_t *claims,
                    struct caller *caller);

/* Adds the names of the claims that the issuer's rules read and `claims` lacks. */
void rule_set_list_missing(struct rule_set *rules, const char *issuer, const json_t *claims,
                           struct strings *names);

/* Sets a member of `lists` for each rule, to its grants as they are written. */
void rule_set_list_grants(struct rule_set *rules, json_t *lists);
