#include "backend/http/proxies.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

#include "backend/http/listener.h"
#include "base/text.h"

enum {
    V4_BITS = 32,
    V6_BITS = 128,
};

/* IPv4 is held in its mapped form. */
struct network {
    struct in6_addr address;
    size_t bits;
};

/* Gives the number of bits that its family has, or 0 if it is no address. */
static int64_t parse_address(const char *text, struct in6_addr *address)
{
    *address = (struct in6_addr){.s6_addr = {[10] = 0xff, [11] = 0xff}};
    if (inet_pton(AF_INET, text, &address->s6_addr[12]) == 1) {
        return V4_BITS;
    }
    return inet_pton(AF_INET6, text, address) == 1 ? V6_BITS : 0;
}

static bool parse_network(const char *text, struct network *network)
{
    size_t host_len = strcspn(text, "/");
    SCOPED_FREE char *host = span_dup((struct span){text, host_len});
    int64_t width = parse_address(host, &network->address);
    int64_t bits = width;

    if (width == 0 ||
        (text[host_len] == '/' && !text_to_number(span_of(text + host_len + 1), width, &bits))) {
        return false;
    }
    network->bits = (size_t)(V6_BITS - width + bits);
    return true;
}

enum status proxies_parse(const char *list, struct proxies *proxies, struct error *err)
{
    SCOPED(strings) words = {0};

    strings_split(&words, list, ", \t");
    struct proxies parsed = {mem_alloc(words.count * sizeof(struct network)), words.count};
    for (size_t i = 0; i < words.count; i++) {
        if (!parse_network(words.items[i], &parsed.networks[i])) {
            proxies_release(&parsed);
            return error_set(err, ST_INVALID,
                             "entry %zu is neither an IP address nor a range such as 10.0.0.0/8",
                             i + 1);
        }
    }
    *proxies = parsed;
    return ST_OK;
}

void proxies_release(struct proxies *proxies)
{
    free(proxies->networks);
    *proxies = (struct proxies){0};
}

static bool network_contains(const struct network *network, const struct in6_addr *address)
{
    const uint8_t *ours = network->address.s6_addr;
    size_t whole = network->bits / 8;
    size_t part = network->bits % 8;

    return memcmp(ours, address->s6_addr, whole) == 0 &&
           (part == 0 || (ours[whole] ^ address->s6_addr[whole]) >> (8 - part) == 0);
}

static bool is_listed(const struct proxies *proxies, const char *text)
{
    struct in6_addr address;
    bool valid = proxies->count > 0 && parse_address(text, &address) != 0;

    for (size_t i = 0; valid && i < proxies->count; i++) {
        if (network_contains(&proxies->networks[i], &address)) {
            return true;
        }
    }
    return false;
}

/* `hops` has a comma before each entry. False if there is none, or the last is not an address. */
static bool take_last_hop(struct buf *hops, char address[HTTP_ADDRESS_SIZE])
{
    const char *comma = strrchr(buf_text(hops), ',');
    struct sockaddr_in6 hop = {.sin6_family = AF_INET6};
    SCOPED_FREE char *text = comma == NULL ? NULL : span_dup(span_trim(span_of(comma + 1)));

    if (text == NULL || parse_address(text, &hop.sin6_addr) == 0) {
        return false;
    }
    address_to_text((const struct sockaddr *)&hop, address);
    buf_truncate(hops, (size_t)(comma - hops->data));
    return true;
}

void proxies_find_client(const struct proxies *proxies, struct http_request *request)
{
    const struct strings *headers = &request->headers;
    SCOPED(buf) hops = {0};
    bool is_trusted = is_listed(proxies, request->address);
    const char *scheme = http_request_header(request, "X-Forwarded-Proto");

    request->secure |= is_trusted && span_starts_with(span_of(scheme), "https");
    /* Some proxies add a line of their own, after the one that the client made up. */
    for (size_t i = 0; is_trusted && i + 1 < headers->count; i += 2) {
        if (strcasecmp(headers->items[i], "X-Forwarded-For") == 0) {
            buf_printf(&hops, ",%s", headers->items[i + 1]);
        }
    }
    while (is_trusted) {
        is_trusted = take_last_hop(&hops, request->address) && is_listed(proxies, request->address);
    }
}
