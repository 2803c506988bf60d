/* People's own tokens on a test's site. */
#pragma once

#include "tests/support/site_browser.h"

/* The example of RFC 7636. */
#define LOGIN_VERIFIER "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
#define LOGIN_CHALLENGE "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
#define LOGIN_REDIRECT "http://localhost:23900/login"

/* What a client sends to ask for consent, and to trade the code that ends the form. */
#define LOGIN_QUERY                                                                                \
    "client_id=terraform-cli&response_type=code&state=s&code_challenge=" LOGIN_CHALLENGE           \
    "&code_challenge_method=S256&redirect_uri=" LOGIN_REDIRECT
#define LOGIN_FORM                                                                                 \
    "grant_type=authorization_code&client_id=terraform-cli&redirect_uri=" LOGIN_REDIRECT           \
    "&code_verifier=" LOGIN_VERIFIER "&code="

/* Has the page approve, with a session's `cookie`, and gives the code. */
struct site_text site_login_approve(struct site *site, struct site_text cookie);

/* Gives the status. `first` goes before the usual form, and so beats it. */
unsigned site_login_trade(struct site *site, const char *first, const char *code);

/* Both steps. Gives the token's secret. */
struct site_text site_login(struct site *site, struct site_text cookie);
