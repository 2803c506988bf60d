/* Gives a test's issuer the endpoints of the code flow. It signs in whoever comes, without asking,
 * and checks the client, the redirect address and PKCE as a real provider does. */
#pragma once

#include "base/clock.h"
#include "tests/support/issuer.h"

#define LOGIN_CLIENT "tfledger-page"

struct login {
    struct issuer *issuer;
    const struct clock *clock;

    /* These may be changed between calls. */
    json_t *claims;            /* Laid over those of each ID token. At first, ada of `platform`. */
    const char *user_info;     /* What UserInfo answers. NULL: it fails. */
    const char *client_secret; /* Letters, digits and '-'. NULL: a public client. */
    enum issuer_key key;       /* What it signs with. */

    json_t *requests; /* By code: the query that it was given for. */
};

struct login *login_start(const struct clock *clock);
void login_stop(struct login *login);
