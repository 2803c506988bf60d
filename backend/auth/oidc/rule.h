/* A [rule] section: the grants that a JWT's claims earn. docs/reference/oidc.md has the syntax. */
#pragma once

#include "backend/auth/grant.h"
#include "settings/section.h"

/* Fails with ST_INVALID, naming the line. */
enum status rule_check(const struct section *rule, struct error *err);

/* Adds the grants of a checked rule, if all its conditions hold, and says whether they do. A grant
 * that needs a claim which is unfit for a pattern is left out. */
bool rule_apply(const struct section *rule, const json_t *claims, struct grants *grants);

/* Adds the claims that its conditions and grants name, unless `names` has them. */
void rule_list_claims(const struct section *rule, struct strings *names);
