/* Stored tokens on a test's site. */
#pragma once

#include "tests/support/site.h"

/* Has the admin make one, and gives its secret. `lifetime`, such as "1m", may be NULL. */
struct site_text site_token_new(struct site *site, const char *name, const char *grant,
                                const char *lifetime);
void site_token_revoke(struct site *site, const char *name);

/* site_call with this token, for this call only. */
unsigned site_call_as(struct site *site, const char *token, const char *method, const char *target,
                      const char *body);

/* site_lock with the body of a plan's lock, which the role plan may take. */
unsigned site_lock_for_plan(struct site *site, const char *method, const char *target,
                            const char *id);
