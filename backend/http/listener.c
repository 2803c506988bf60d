#include "backend/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/net.h"
#include "base/text.h"

enum {
    PAUSE_MS = 100,
    WARNING_INTERVAL_MS = 60000,
    /* In case shutting the socket down does not wake the thread. */
    POLL_MS = 1000,
};

/* Copied out of a `struct sockaddr`, which may be of either family. */
union ip_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

void address_to_text(const struct sockaddr *address, char text[HTTP_ADDRESS_SIZE])
{
    union ip_address ip = {0};

    memcpy(&ip, address, address->sa_family == AF_INET6 ? sizeof(ip.v6) : sizeof(ip.v4));
    if (ip.any.sa_family != AF_INET6) {
        inet_ntop(AF_INET, &ip.v4.sin_addr, text, HTTP_ADDRESS_SIZE);
    } else if (IN6_IS_ADDR_V4MAPPED(&ip.v6.sin6_addr)) {
        inet_ntop(AF_INET, &ip.v6.sin6_addr.s6_addr[12], text, HTTP_ADDRESS_SIZE);
    } else {
        inet_ntop(AF_INET6, &ip.v6.sin6_addr, text, HTTP_ADDRESS_SIZE);
    }
}

static enum status resolve(const char *address, struct addrinfo **found, struct error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    const char *colon = strrchr(address, ':');
    int64_t port = 0;

    if (colon == NULL || colon == address || !text_to_number(span_of(colon + 1), 65535, &port)) {
        return error_set(err, ST_INVALID, "it is not HOST:PORT. Give one such as 127.0.0.1:8080");
    }
    struct span host = {address, (size_t)(colon - address)};
    bool bracketed = host.len > 2 && address[0] == '[' && colon[-1] == ']';
    SCOPED_FREE char *bare = span_dup(bracketed ? span_slice(host, 1, host.len - 2) : host);
    /* Clients try both families for "localhost", and every machine has this one. */
    int result =
        getaddrinfo(text_equals(bare, "localhost") ? "127.0.0.1" : bare, colon + 1, &hints, found);
    if (result != 0) {
        return error_set(err, ST_INVALID, "%s. Give an IP address of this machine",
                         gai_strerror(result));
    }
    return ST_OK;
}

static enum status bind_to(const struct addrinfo *found, bool loopback_only,
                           struct listener *listener, struct error *err)
{
    char host[HTTP_ADDRESS_SIZE];
    union ip_address bound = {0};
    socklen_t bound_len = sizeof(bound);
    const int on = 1;

    address_to_text(found->ai_addr, host);
    if (loopback_only && !net_host_is_loopback(host)) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "it is not a loopback address, such as 127.0.0.1");
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &bound.any, &bound_len) != 0) {
        enum status status = error_set(err, ST_FAILED, "%m. Choose another address with --listen");

        if (fd >= 0) {
            close(fd);
        }
        return status;
    }
    bool v6 = strchr(host, ':') != NULL;
    *listener = (struct listener){.socket = fd};
    snprintf(listener->authority, sizeof(listener->authority), "%s%s%s:%u", v6 ? "[" : "", host,
             v6 ? "]" : "",
             ntohs(bound.any.sa_family == AF_INET6 ? bound.v6.sin6_port : bound.v4.sin_port));
    return ST_OK;
}

enum status listener_open(const char *address, bool loopback_only, struct listener *listener,
                          struct error *err)
{
    struct addrinfo *found = NULL;
    enum status status = resolve(address, &found, err);

    if (status == ST_OK) {
        status = bind_to(found, loopback_only, listener, err);
        freeaddrinfo(found);
    }
    return status == ST_OK ? ST_OK : error_wrap(err, status, "listen on %s", address);
}

void listener_release(struct listener *listener)
{
    close(listener->socket);
}

static void *accept_connections(void *self)
{
    struct listener *listener = self;
    int64_t warn_at_ms = INT64_MIN;

    while (!listener->stopping) {
        union ip_address peer = {0};
        socklen_t len = sizeof(peer);

        if (poll(&(struct pollfd){listener->socket, POLLIN, 0}, 1, POLL_MS) <= 0) {
            continue;
        }
        int fd = accept4(listener->socket, &peer.any, &len, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd >= 0) {
            listener->take(listener->self, fd, &peer.any, len);
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            const char *cause = strerror(errno);

            if (listener->log != NULL && clock_steady_ms(&system_clock) >= warn_at_ms) {
                log_message(listener->log, LOG_LEVEL_WARNING, "accept_paused",
                            "%s, so new connections wait until others close. Raise the limit on "
                            "open files (LimitNOFILE, or ulimit -n), or lower max_connections",
                            cause);
                warn_at_ms = clock_steady_ms(&system_clock) + WARNING_INTERVAL_MS;
            }
            clock_sleep_ms(&system_clock, PAUSE_MS);
        }
    }
    return NULL;
}

void listener_start(struct listener *listener, listener_taker *take, void *self,
                    const struct log *log)
{
    listener->take = take;
    listener->self = self;
    listener->log = log;
    mem_check(pthread_create(&listener->thread, NULL, accept_connections, listener) == 0 ? listener
                                                                                         : NULL);
}

void listener_stop(struct listener *listener)
{
    listener->stopping = true;
    shutdown(listener->socket, SHUT_RDWR);
    pthread_join(listener->thread, NULL);
}
