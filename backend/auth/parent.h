/* The credential that a login came from: what its record says of it, and whether it still holds. */
#pragma once

#include "backend/auth/auth.h"

/* What can tell. Pointers are borrowed. */
struct parents {
    struct tokens *tokens;
    struct certificate_verifier certificates;
    struct sha256 admin_hash;
    bool open; /* Everybody is let in. */
};

/* Adds it to `record`, and lowers `expires_ms` to its end.
 * ST_REFUSED: CAUSE_FORBIDDEN, if that caller is no person. */
enum status parent_note(const struct parents *parents, const struct caller *person,
                        const char *certificate, json_t *record, int64_t *expires_ms,
                        struct error *err);

void parent_copy(json_t *record, const json_t *from);

/* Sets the digest of the record's secret, and whatever else depends on the secret. */
void parent_bind(const struct parents *parents, json_t *record, struct span secret);

/* Adds what the person may do now. ST_ABSENT: the credential has ended. */
enum status parent_check(const struct parents *parents, const json_t *record, struct span secret,
                         struct grants *grants, struct error *err);

/* Whether it is a stored token that this node no longer has. Never waits. */
bool parent_is_revoked(const struct parents *parents, const json_t *record);
