/* A site that trusts an issuer named `ci`, and sends a JWT that APP_RULE lets in. */
#pragma once

#include "backend/auth/oidc/oidc.h"
#include "tests/support/issuer.h"
#include "tests/support/site.h"

#define OIDC_HEADER "{\"alg\":\"ES256\",\"kid\":\"one\"}"
#define RULE "[rule r]\nissuer = ci\n"
#define APP_RULE RULE "claim.repository = acme/app\ngrant = write:dev/*\n"

struct oidc_site {
    struct site *site;
    struct issuer *issuer;
    struct settings settings;
    struct oidc *oidc;
    char *jwt;
    struct error err;
};

/* Restarts the node with this settings file. */
enum status oidc_site_load(struct oidc_site *fx, const char *text);

/* `rest` starts on line 4, within the issuer's section. */
enum status oidc_site_configure(struct oidc_site *fx, const char *rest);

/* Makes the site send a new JWT. `changes` is a JSON object, in which null removes a claim. */
void oidc_site_sign_as(struct oidc_site *fx, enum issuer_key key, const char *algorithm,
                       const char *header, const char *changes);

void oidc_site_sign(struct oidc_site *fx, const char *changes);
unsigned oidc_site_whoami(struct oidc_site *fx);
void assert_turned_away(struct oidc_site *fx, unsigned status, const char *reason);
int oidc_site_setup(void **state);
int oidc_site_teardown(void **state);

#define oidc_test(test) cmocka_unit_test_setup_teardown(test, oidc_site_setup, oidc_site_teardown)
