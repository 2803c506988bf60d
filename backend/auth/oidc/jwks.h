/* An issuer's public keys, and the check of a signature. Safe from any thread. */
#pragma once

#include "backend/auth/oidc/jwt.h"

/* Gives the list of keys.
 * ST_INVALID: it is no key set. A key that cannot be used fails only the JWTs that name it. */
enum status jwks_parse(struct span text, json_t **keys, struct error *err);
bool jwks_has_usable(const json_t *keys);
/* Copies of the keys that have the JWT's key ID, or of all if it has none. `keys` may be NULL. */
json_t *jwks_select(const json_t *keys, const struct jwt *jwt);
/* ST_ABSENT: none of those is its key. ST_REFUSED: CAUSE_UNAUTHENTICATED. */
enum status jwks_verify(const json_t *selected, const struct jwt *jwt, struct error *err);
