/* An issuer's public keys, and the check of a signature. Safe from any thread. */
#pragma once

#include "backend/auth/oidc/jwt.h"

struct jwks;

/* ST_INVALID: it is no key set. A key that cannot be used fails only the JWTs that name it. */
enum status jwks_parse(struct span text, struct jwks **jwks, struct error *err);

/* Adds an owner. It lasts until each has called jwks_free. Both take NULL. */
struct jwks *jwks_share(struct jwks *jwks);
void jwks_free(struct jwks *jwks);

size_t jwks_count_usable(const struct jwks *jwks);

/* A JWT without a key ID is tried with every key.
 * ST_ABSENT: the set lacks its key. ST_REFUSED: CAUSE_UNAUTHENTICATED. */
enum status jwks_verify(const struct jwks *jwks, const struct jwt *jwt, struct error *err);
