/* The listening socket, and the addresses of peers. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "backend/http/request.h"
#include "base/log.h"

/* Takes over a socket that was accepted. */
typedef void listener_taker(void *self, int socket, const struct sockaddr *address, socklen_t len);

struct listener {
    int socket;
    char authority[HTTP_ADDRESS_SIZE + 8]; /* HOST:PORT as bound, for a URL. */
    listener_taker *take;
    void *self;
    const struct log *log;
    pthread_t thread;
    _Atomic bool stopping;
};

/* `address` is HOST:PORT or [IPV6]:PORT.
 * ST_INVALID: it is not. ST_REFUSED: `loopback_only` forbids it. ST_FAILED: it cannot be bound. */
enum status listener_open(const char *address, bool loopback_only, struct listener *listener,
                          struct error *err);

void listener_release(struct listener *listener);

/* Accepts connections on a thread of its own. While the process is out of descriptors it pauses,
 * so that callers wait in the socket's backlog, and warns in `log`, which may be NULL. */
void listener_start(struct listener *listener, listener_taker *take, void *self,
                    const struct log *log);
/* New connections are refused from then on. */
void listener_stop(struct listener *listener);

/* The IP address alone. One that maps IPv4 is given as IPv4. */
void address_to_text(const struct sockaddr *address, char text[HTTP_ADDRESS_SIZE]);
