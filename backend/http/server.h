/* The HTTP server, with a thread for each connection, so that handlers may block. */
#pragma once

#include "backend/http/proxies.h"
#include "backend/http/request.h"
#include "backend/http/tls.h"
#include "base/error.h"
#include "base/log.h"

struct http_server;

struct http_options {
    const char *listen; /* HOST:PORT or [IPV6]:PORT. Port 0 takes a free one. */
    bool loopback_only; /* Any other address is ST_REFUSED. */
    size_t connections_max;
    size_t threads_max;         /* How many connections there is memory for. 0: any number. */
    const struct log *log;      /* Borrowed. May be NULL. */
    int64_t request_timeout_ms; /* For a request to arrive whole, and for a reply to be read. */
    int64_t idle_timeout_ms;    /* For silence on a connection. */

    /* These two are borrowed until the server has stopped. */
    struct tls *tls; /* NULL: plain HTTP. */
    struct proxies proxies;
    bool needs_certificate; /* Refuse every request that lacks a valid client certificate. */
};

/* Binds and starts serving `app`, which must outlive the server.
 * ST_INVALID: the address is wrong. ST_FAILED: it cannot be bound. */
enum status http_server_start(const struct http_options *options, struct http_app app,
                              struct http_server **started, struct error *err);

/* Such as http://127.0.0.1:8080, with the port that was bound. */
const char *http_server_url(const struct http_server *server);

/* Stops accepting, finishes the requests in flight, and frees the server. */
void http_server_stop(struct http_server *server);
