#include "backend/api/browser.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

const struct cookie session_cookie = {"tfledger_session", "Strict"};

static bool is_on_host(const char *origin, const struct http_request *request)
{
    const char *host = http_request_header(request, "Host");
    const char *rest = strstr(origin, "://");

    return host != NULL && rest != NULL && strcasecmp(rest + strlen("://"), host) == 0;
}

static bool is_secure(const struct exchange *exchange)
{
    const char *public_url = exchange->options->public_url;

    return exchange->request->secure ||
           (public_url != NULL && span_starts_with(span_of(public_url), "https://") &&
            is_on_host(public_url, exchange->request));
}

/* The prefix keeps a neighbouring host from planting a cookie of that name. */
static char *name_of(const struct exchange *exchange, const struct cookie *cookie)
{
    return mem_printf("%s%s=", is_secure(exchange) ? "__Host-" : "", cookie->name);
}

char *browser_cookie(const struct exchange *exchange, const struct cookie *cookie)
{
    SCOPED_FREE char *start = name_of(exchange, cookie);
    const char *rest = http_request_header(exchange->request, "Cookie");

    while (rest != NULL && rest[0] != '\0') {
        struct span pair = {rest, strcspn(rest, ";")};

        if (span_starts_with(pair, start)) {
            return span_dup(span_slice(pair, strlen(start), SIZE_MAX));
        }
        rest += pair.len + strspn(rest + pair.len, "; ");
    }
    return NULL;
}

void browser_set_cookie(struct exchange *exchange, const struct cookie *cookie, const char *value,
                        int64_t lifetime_ms)
{
    SCOPED_FREE char *start = name_of(exchange, cookie);
    SCOPED_FREE char *header = mem_printf(
        "%s%s; Path=/; Max-Age=%" PRId64 "; HttpOnly; SameSite=%s%s", start, value,
        (lifetime_ms + 999) / 1000, cookie->same_site, is_secure(exchange) ? "; Secure" : "");

    http_reply_add_header(&exchange->request->reply, "Set-Cookie", header);
}

bool browser_is_page(const struct http_request *request)
{
    return text_equals(http_request_header(request, "Tfledger-Page"), "1");
}

char *browser_ticket(const struct exchange *exchange)
{
    const struct http_request *request = exchange->request;

    return browser_is_page(request) && span_starts_with(span_of(request->path), "/v1/")
               ? browser_cookie(exchange, &session_cookie)
               : NULL;
}

/* Sec-Fetch-Site holds even where a proxy rewrites Host, but is not sent over plain http. */
static bool is_foreign(const struct exchange *exchange)
{
    const char *site = http_request_header(exchange->request, "Sec-Fetch-Site");
    const char *origin = http_request_header(exchange->request, "Origin");

    if (site != NULL) {
        return !text_equals(site, "same-origin") && !text_equals(site, "none");
    }
    if (origin == NULL || text_equals(origin, exchange->options->public_url)) {
        return false;
    }
    return !is_on_host(origin, exchange->request) ||
           (is_secure(exchange) && !span_starts_with(span_of(origin), "https://"));
}

enum status browser_check_origin(const struct exchange *exchange, struct error *err)
{
    const struct http_request *request = exchange->request;
    bool only_reads = text_equals(request->method, "GET") || text_equals(request->method, "HEAD");

    /* A browser adds cached Basic credentials and client certificates by itself, like a cookie. */
    if ((!only_reads || browser_is_page(request)) && is_foreign(exchange)) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "this request came from another site's page. Use the server's own "
                            "page; if you did, have the proxy pass Host on, or set public_url");
    }
    return ST_OK;
}
