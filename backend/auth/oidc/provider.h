/* Fetches what an issuer publishes, from the addresses in the settings. Safe from any thread. */
#pragma once

#include "backend/auth/oidc/jwks.h"
#include "settings/section.h"

struct provider;

/* From an [issuer] section, which it borrows. Uses no network. Fails with ST_INVALID. */
enum status provider_new(const struct section *section, struct provider **provider,
                         struct error *err);
void provider_free(struct provider *provider);

/* Every failure is ST_UNAVAILABLE. */
enum status provider_fetch_keys(struct provider *provider, json_t **keys, struct error *err);

/* Whether secrets can be sent there: https://, or with `allow_loopback` also http:// on loopback.
 */
bool provider_url_is_safe(const char *url, bool allow_loopback);

/* Adds "&name=value", encoded. */
void provider_add_field(struct buf *form, const char *name, const char *value);

/* The next two are for an issuer with a `client_id`, and add what the settings say to `form`.
 * This one adds the address at which a person signs in. Fails with ST_UNAVAILABLE. */
enum status provider_authorize(struct provider *provider, struct span form, struct buf *location,
                               struct error *err);

/* Gives the token endpoint's reply, which has an `id_token`.
 * ST_REFUSED: CAUSE_UNAUTHENTICATED. Or ST_UNAVAILABLE. */
enum status provider_redeem(struct provider *provider, struct span form, json_t **tokens,
                            struct error *err);

/* Gives an object of claims. ST_ABSENT: the provider has no UserInfo. Or ST_UNAVAILABLE. */
enum status provider_fetch_user_info(struct provider *provider, const char *access_token,
                                     json_t **claims, struct error *err);

struct provider_error {
    char text[600];
};

/* OAuth's `error` and `error_description` as printable text. Either may be NULL. */
struct provider_error provider_error_of(const char *error, const char *description);
