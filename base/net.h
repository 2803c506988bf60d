/* Network addresses. */
#pragma once

#include <stdbool.h>

/* "localhost", a name under it, or a loopback IP address, with or without brackets. Looks nothing
 * up. */
bool net_host_is_loopback(const char *host);

/* Whether the URL's host is; false for what is not a URL. */
bool net_url_is_loopback(const char *url);

/* Whether it is a whole http:// or https:// URL. */
bool net_url_is_web(const char *url);
