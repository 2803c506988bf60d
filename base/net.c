#include "base/net.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

bool net_host_is_loopback(const char *host)
{
    struct span text = span_of(host);
    const char *last_label = strrchr(host, '.');
    struct in_addr v4;
    struct in6_addr v6;

    if (strcasecmp(last_label == NULL ? host : last_label + 1, "localhost") == 0) {
        return true;
    }
    if (inet_pton(AF_INET, host, &v4) == 1) {
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    }
    bool bracketed = text.len > 2 && host[0] == '[' && host[text.len - 1] == ']';
    SCOPED_FREE char *bare = span_dup(bracketed ? span_slice(text, 1, text.len - 2) : text);
    return inet_pton(AF_INET6, bare, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

/* NULL if the URL has no such part. */
static char *url_part(CURLU *parsed, CURLUPart which, unsigned flags)
{
    char *part = NULL;

    curl_url_get(parsed, which, &part, flags);
    char *copy = mem_strdup(part);
    curl_free(part);
    return copy;
}

bool net_url_parse(struct net_url *url, const char *text)
{
    CURLU *parsed = mem_check(curl_url());
    bool valid = curl_url_set(parsed, CURLUPART_URL, text, 0) == CURLUE_OK;
    SCOPED_FREE char *user = url_part(parsed, CURLUPART_USER, 0);
    SCOPED_FREE char *password = url_part(parsed, CURLUPART_PASSWORD, 0);
    SCOPED_FREE char *unusual_port = url_part(parsed, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);

    curl_url_set(parsed, CURLUPART_QUERY, NULL, 0);
    curl_url_set(parsed, CURLUPART_FRAGMENT, NULL, 0);
    *url = (struct net_url){
        .scheme = url_part(parsed, CURLUPART_SCHEME, 0),
        .host = url_part(parsed, CURLUPART_HOST, 0),
        .port = url_part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT),
        .path = url_part(parsed, CURLUPART_PATH, 0),
        .location = url_part(parsed, CURLUPART_URL, CURLU_NO_DEFAULT_PORT),
        .has_user = user != NULL || password != NULL,
    };
    curl_url_cleanup(parsed);
    if (!valid || url->host == NULL ||
        !(text_equals(url->scheme, "http") || text_equals(url->scheme, "https"))) {
        return false;
    }
    url->authority =
        unusual_port == NULL ? mem_strdup(url->host) : mem_printf("%s:%s", url->host, unusual_port);
    for (size_t len = span_of(url->path).len; len > 0 && url->path[len - 1] == '/'; len--) {
        url->path[len - 1] = '\0';
    }
    return true;
}

void net_url_release(struct net_url *url)
{
    free(url->scheme);
    free(url->host);
    free(url->port);
    free(url->authority);
    free(url->path);
    free(url->location);
}

char *net_url_resolve(const char *base, const char *target)
{
    CURLU *parsed = mem_check(curl_url());
    bool valid = target != NULL && curl_url_set(parsed, CURLUPART_URL, base, 0) == CURLUE_OK &&
                 curl_url_set(parsed, CURLUPART_URL, target, 0) == CURLUE_OK;
    char *resolved = valid ? url_part(parsed, CURLUPART_URL, 0) : NULL;

    curl_url_cleanup(parsed);
    return resolved;
}

bool net_url_is_loopback(const char *text)
{
    SCOPED(net_url) url = {0};

    return net_url_parse(&url, text) && net_host_is_loopback(url.host);
}
