/* What only browsers need: cookies, and telling our own page's requests from other sites'. */
#pragma once

#include "backend/api/exchange.h"

struct cookie {
    const char *name;
    const char *same_site;
};

extern const struct cookie session_cookie;

/* The value, to free; or NULL. */
char *browser_cookie(const struct exchange *exchange, const struct cookie *cookie);

/* A lifetime of 0 removes it. */
void browser_set_cookie(struct exchange *exchange, const struct cookie *cookie, const char *value,
                        int64_t lifetime_ms);

/* Whether it has the page's header, which another site cannot make a browser send. */
bool browser_is_page(const struct http_request *request);

/* The session's ticket, to free. NULL unless the page sent the request, to a route under /v1. */
char *browser_ticket(const struct exchange *exchange);

/* ST_REFUSED: CAUSE_FORBIDDEN, if another site had a browser send it, and it is more than a link
 * that was followed. */
enum status browser_check_origin(const struct exchange *exchange, struct error *err);
