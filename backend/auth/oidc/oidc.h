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

/* Reads the settings file again, which there must be, and puts its rules in force. The issuers stay
 * as they are. ST_INVALID: the message names the line, and nothing has changed. */
enum status oidc_reload_rules(struct oidc *oidc, struct error *err);

/* For auth_options. */
struct jwt_verifier oidc_verifier(struct oidc *oidc);

/* Fetches each issuer's keys, and adds a finding for each. */
void oidc_checkup(struct oidc *oidc, struct findings *findings);

/* Adds the names of the issuers that sign people in. This and the next take a NULL `oidc`. */
void oidc_list_providers(const struct oidc *oidc, struct strings *names);
/* Borrowed. ST_INVALID: it is not among them. */
enum status oidc_find_provider(const struct oidc *oidc, const char *name,
                               struct provider **provider, struct error *err);

/* As the verifier does, for the token endpoint's reply to a sign-in at `issuer`. It asks UserInfo
 * for what the ID token lacks. The ID token must be valid now, and the caller has no expiry.
 * ST_REFUSED: also CAUSE_FORBIDDEN, if the rules grant nothing or need a claim that was withheld.
 */
enum status oidc_identify_person(const struct oidc *oidc, const char *issuer, const json_t *tokens,
                                 const char *nonce, struct caller *caller, struct error *err);

int64_t oidc_now_ms(const struct oidc *oidc);
