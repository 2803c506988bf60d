#include "base/net.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <string.h>
#include <strings.h>

#include "base/buf.h"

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

bool net_url_is_loopback(const char *url)
{
    CURLU *parsed = mem_check(curl_url());
    char *host = NULL;
    bool loopback = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
                    curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                    net_host_is_loopback(host);

    curl_free(host);
    curl_url_cleanup(parsed);
    return loopback;
}

bool net_url_is_web(const char *url)
{
    CURLU *parsed = mem_check(curl_url());
    bool whole = curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK;

    curl_url_cleanup(parsed);
    return whole && (span_starts_with(span_of(url), "https://") ||
                     span_starts_with(span_of(url), "http://"));
}
