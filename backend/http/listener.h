/* The listening socket, and the addresses of peers. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

#include "backend/http/request.h"

struct listener {
    int socket;
    char authority[HTTP_ADDRESS_SIZE + 8]; /* HOST:PORT as bound, for a URL. */
};

/* `address` is HOST:PORT or [IPV6]:PORT.
 * ST_INVALID: it is not. ST_REFUSED: `loopback_only` forbids it. ST_FAILED: it cannot be bound. */
enum status listener_open(const char *address, bool loopback_only, struct listener *listener,
                          struct error *err);

/* The IP address alone. One that maps IPv4 is given as IPv4. */
void address_to_text(const struct sockaddr *address, char text[HTTP_ADDRESS_SIZE]);
