/* Fetches what an issuer publishes, from the addresses in the settings. Safe from any thread. */
#pragma once

#include "backend/auth/oidc/jwks.h"
#include "base/settings_section.h"

struct provider;

/* From an [issuer] section, which it borrows. Uses no network. Fails with ST_INVALID. */
enum status provider_new(const struct section *section, struct provider **provider,
                         struct error *err);
void provider_free(struct provider *provider);

/* The discovery document, for json_decref. Every failure of these two is ST_UNAVAILABLE. */
enum status provider_discover(struct provider *provider, json_t **document, struct error *err);
enum status provider_fetch_keys(struct provider *provider, struct jwks **jwks, struct error *err);
