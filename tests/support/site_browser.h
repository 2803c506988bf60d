/* Calls to a test's site as a browser makes them. */
#pragma once

#include "tests/support/site.h"

#define PAGE "Tfledger-Page: 1\n"

/* site_call without the site's token. Each of `headers` ends in a newline. */
unsigned site_browse(struct site *site, const char *headers, const char *method, const char *target,
                     const char *body);

/* The headers with which the page sends back the first cookie that the last answer set. */
struct site_text site_cookie(const struct site *site);

/* Asserts that it succeeds, and gives site_cookie. */
struct site_text site_sign_in(struct site *site, const char *token);
