/* Lets in the bearers of JWTs from the issuers in the settings. Safe from any thread. */
#pragma once

#include "backend/auth/auth.h"
#include "base/findings.h"
#include "settings/settings.h"

struct oidc;
struct provider;

/* From the [issuer] and [rule] sections. Borrows its arguments, and uses no network.
 * ST_INVALID: the message names the line. */
enum status oidc_new(const struct settings *settings, const struct clock *clock, struct oidc **oidc,
                     struct error *err);
void oidc_free(struct oidc *oidc);

/* For auth_options. */
struct jwt_verifier oidc_verifier(struct oidc *oidc);

/* Fetches each issuer's keys, and adds a finding for each. */
void oidc_checkup(struct oidc *oidc, struct findings *findings);

/* Adds the names of the issuers that sign people in. This and the next take a NULL `oidc`. */
void oidc_list_providers(const struct oidc *oidc, struct strings *names);
/* Borrowed. ST_INVALID: it is not among them. */
enum status oidc_find_provider(const struct oidc *oidc, const char *name,
                               struct provider **provider, struct error *err);

/* As the verifier does, for an ID token that `issuer` made for the page, and judges its expiry.
 * ST_REFUSED: also CAUSE_FORBIDDEN, if no rule grants anything. */
enum status oidc_verify_id_token(const struct oidc *oidc, const char *issuer, struct span jwt,
                                 const char *nonce, struct caller *caller, struct error *err);

int64_t oidc_now_ms(const struct oidc *oidc);
