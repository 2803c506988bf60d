/* The credential that a login or a session came from: what its record says of it, and whether it
 * still holds. */
#pragma once

#include "backend/auth/internal.h"

/* Adds the caller's credential to `record`. `certificate` is the name in the request's, or NULL. */
void parent_note(json_t *record, const struct caller *person, const char *certificate);

/* After that: sets the digest of the record's secret, and whatever else depends on the secret. */
void parent_bind(struct auth *auth, json_t *record, struct span secret);

/* Finds the token that has `secret`, and fills a zeroed `person` with its parent as that is now.
 * Both are to be released in any case.
 * ST_ABSENT: there is none, damage may hide its revocation, or its parent has ended. */
enum status parent_verify(struct auth *auth, struct token_cache *cache, struct span secret,
                          struct token *token, struct caller *person, struct error *err);

/* Whether it is a stored token that this node no longer has. Never waits. */
bool parent_is_revoked(struct auth *auth, const struct parent *parent);

/* Corrects the view of a login or session that ends early, since its parent has been rotated. */
void parent_limit_view(struct auth *auth, const struct token *token, json_t *view);
