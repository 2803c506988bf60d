/* `terraform login` and `tofu login`. The rules for the tokens are in backend/auth/logins.h. */
#pragma once

#include "backend/api/routes.h"

extern const struct door login_door;   /* What the page calls. */
extern const struct door oauth_door;   /* Where a client trades its code. */
extern const struct door account_door; /* Where a client checks a pasted token. */

/* Discovery's `login.v1`; NULL if tokens are to be pasted. */
json_t *oauth_describe(const struct exchange *exchange);
