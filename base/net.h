/* Network addresses. */
#pragma once

#include <stdbool.h>

/* "localhost", a name under it, or a loopback IP address, with or without brackets. Looks nothing
 * up. */
bool net_host_is_loopback(const char *host);

/* An http or https URL, taken apart. */
struct net_url {
    char *scheme;
    char *host;
    char *port;      /* The scheme's own, if the URL names none. */
    char *authority; /* The host, and the port unless it is the scheme's own. */
    char *path;      /* Without a final '/'. */
    char *location;  /* The whole URL up to its query. */
    bool has_user;   /* It has a user name or a password. */
};

/* False unless `text` is such a URL. The caller releases `url` in either case. */
bool net_url_parse(struct net_url *url, const char *text);
void net_url_release(struct net_url *url);
/* The URL that `target` means on the page at `base`, to free. NULL if there is none. */
char *net_url_resolve(const char *base, const char *target);
/* Whether `text` is such a URL, with a loopback host. */
bool net_url_is_loopback(const char *text);
