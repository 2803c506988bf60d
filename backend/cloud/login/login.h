/* `terraform login` and `tofu login`. The rules for the tokens are in backend/auth/logins.h. */
#pragma once

#include "backend/api/routes.h"

extern const struct route_table login_routes; /* What the page calls. */
extern const struct route_table oauth_routes; /* Where a client trades its code. */

/* Discovery's `login.v1`; NULL if tokens are to be pasted. */
json_t *oauth_describe(const struct exchange *exchange);
