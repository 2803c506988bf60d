/* Whose access changes when a state gets another name. */
#pragma once

#include "backend/auth/auth.h"

/* `holder` is such as "token ci", "rule deploy" or "certificate build-1". */
#define GRANT_CHANGE_FIELDS(X)                                                                     \
    X(text, holder) X(text, grant) X(boolean, covers_old) X(boolean, covers_new)
CODEC_DECLARE(grant_change, GRANT_CHANGE_FIELDS)

/* Adds a row to `changes` if `grant`, which is ROLE:PATTERN, covers only one of the names. A rule's
 * pattern that depends on a claim is added if it may cover either. */
void grant_change_add(json_t *changes, const char *holder, const char *grant, const char *old_name,
                      const char *new_name);

/* The same for every grant of a token, a rule or a certificate. Logins and sessions have theirs
 * from one of those. */
enum status auth_add_grant_changes(struct auth *auth, const char *old_name, const char *new_name,
                                   json_t *changes, struct error *err);
