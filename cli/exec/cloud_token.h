/* Where the clients look for the token of a `cloud {}` host. */
#pragma once

#include "settings/credential.h"

/* Looks in TF_TOKEN_HOST, then in the client's settings and what `login` saved. Leaves `credential`
 * zeroed if there is none. `host` may have a port. */
void cloud_token_find(const char *host, struct credential *credential);

/* Sets TF_TOKEN_HOST, which the clients prefer to their files. */
void cloud_token_export(const char *host, const char *token);
