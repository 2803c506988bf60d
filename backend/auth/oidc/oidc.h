/* Lets in the bearers of JWTs from the issuers in the settings. Safe from any thread. */
#pragma once

#include "backend/auth/auth.h"
#include "base/findings.h"
#include "base/settings.h"

struct oidc;

/* From the [issuer] and [rule] sections. Borrows its arguments, and uses no network.
 * ST_INVALID: the message names the line. */
enum status oidc_new(const struct settings *settings, const struct clock *clock, struct oidc **oidc,
                     struct error *err);
void oidc_free(struct oidc *oidc);

/* For auth_options. */
struct jwt_verifier oidc_verifier(struct oidc *oidc);

/* Fetches each issuer's keys, and adds a finding for each. */
void oidc_checkup(struct oidc *oidc, struct findings *findings);
