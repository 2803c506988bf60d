/* A request's head, as three lines: the target, Authorization and X-Forwarded-For. */
#include <arpa/inet.h>
#include <assert.h>
#include <string.h>

#include "backend/api/routes.h"
#include "backend/http/proxies.h"
#include "base/text.h"
#include "tests/support/site.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_name(struct span part)
{
    SCOPED_FREE char *text = span_dup(part);
    struct name name;
    struct name back;
    struct error err;

    if (name_parse(text, &name, &err) == ST_OK) {
        bool restored = name_from_flat(span_of(name.flat), &back);

        assert(restored && text_equals(back.text, name.text));
        assert(text_is_plain(span_of(name.text)) && strchr(name.flat, '/') == NULL);
    }
}

static void check_target(const char *target)
{
    SCOPED(http_request) request = {0};

    http_request_init(&request, "GET", target);
    assert(request.query.count % 2 == 0);
    for (size_t i = 0; request.reply.status == 0 && i < route_count; i++) {
        struct path_parts parts;

        if (pattern_match(routes[i].pattern, request.path, &parts)) {
            assert(memchr(parts.id.data, '/', parts.id.len) == NULL);
            check_name(parts.name);
        }
    }
}

static void *site;

static void close_site(void)
{
    site_teardown(&site);
}

static void check_authorization(const char *header)
{
    SCOPED(caller) caller = {0};
    struct error err;

    if (site == NULL) {
        site_setup(&site);
        atexit(close_site);
    }
    struct auth *auth = ((struct site *)site)->node.auth;
    enum status status =
        auth_identify(auth, &(struct credentials){.authorization = header}, &caller, &err);
    assert(status == ST_OK ? caller.kind == CALLER_ADMIN : status == ST_REFUSED);
    assert(status != ST_OK || strstr(header, SITE_TOKEN) != NULL ||
           strncasecmp(header, "Basic ", 6) == 0);
}

static void check_forwarding(const char *header)
{
    SCOPED(http_request) request = {.address = "127.0.0.1"};
    SCOPED(proxies) proxies = {0};
    struct in6_addr address;
    struct error err;

    if (proxies_parse(header, &proxies, &err) != ST_OK) {
        proxies_parse("127.0.0.0/9 fc00::/7", &proxies, &err);
    }
    http_request_add_header(&request, SPAN("X-Forwarded-For"), span_of(header));
    proxies_find_client(&proxies, &request);
    int parsed = inet_pton(strchr(request.address, ':') != NULL ? AF_INET6 : AF_INET,
                           request.address, &address);
    assert(parsed == 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED_FREE char *head = span_dup((struct span){(const char *)data, size});
    char *rest = head;

    check_target(strsep(&rest, "\n"));
    if (rest != NULL) {
        check_authorization(strsep(&rest, "\n"));
    }
    if (rest != NULL) {
        check_forwarding(rest);
    }
    return 0;
}
