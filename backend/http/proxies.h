/* The proxies whose X-Forwarded-For is believed. */
#pragma once

#include "backend/http/request.h"

/* Zeroed, it trusts nobody. */
struct proxies {
    struct network *networks;
    size_t count;
};

/* `list` has addresses and CIDR ranges of either family, between commas or spaces. NULL is empty.
 * ST_INVALID: the message says which entry is neither. */
enum status proxies_parse(const char *list, struct proxies *proxies, struct error *err);
void proxies_release(struct proxies *proxies);

/* While the request's address is a listed proxy's, replaces it with the one which that proxy added
 * to X-Forwarded-For. Stops at an entry that is not an address. Believes X-Forwarded-Proto too. */
void proxies_find_client(const struct proxies *proxies, struct http_request *request);
