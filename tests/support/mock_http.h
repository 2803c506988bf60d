/* A scriptable HTTP/1.1 server on loopback. It writes to the socket itself, so it can misbehave in
 * ways that a real server library cannot. Each connection has a thread. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct mock_request {
    char *method;
    char *path;             /* As sent. */
    char *query;            /* As sent, without the '?'. Never NULL. */
    struct strings headers; /* For http_headers_find. */
    struct buf body;
};

void mock_request_release(struct mock_request *request);
/* A parameter of a query or form, decoded, to free. NULL if it is not there. */
char *mock_parameter(const char *query, const char *name);

enum mock_fault {
    MOCK_NO_FAULT,
    MOCK_HANG_UP,    /* Closes without a word. */
    MOCK_SHORT_BODY, /* Announces the whole body, sends half, and closes. */
    MOCK_NO_LENGTH,  /* Announces no length, sends half the body, and closes. */
    MOCK_SILENCE,    /* Says nothing until the client gives up. */
};

struct mock_reply {
    unsigned status; /* Starts as 200. */
    struct strings headers;
    struct buf body;
    enum mock_fault fault;
};

void mock_reply_release(struct mock_reply *reply);
/* Replaces the status and the body. */
void mock_reply_set(struct mock_reply *reply, unsigned status, const char *body);

/* Runs on the connection's thread, so several can run at once, and cmocka's asserts must not be
 * used in it. */
typedef void mock_handler(void *self, const struct mock_request *request, struct mock_reply *reply);

struct mock_http *mock_http_start(mock_handler *handler, void *self);
/* Closes all connections, waits for the handlers, and frees it. NULL is fine. */
void mock_http_stop(struct mock_http *mock);

/* http://127.0.0.1:PORT */
const char *mock_http_url(const struct mock_http *mock);
size_t mock_http_connections(struct mock_http *mock);
size_t mock_http_requests(struct mock_http *mock);
/* The request that was handled last, or NULL. Valid until a later call gives a newer one. */
const struct mock_request *mock_http_last(struct mock_http *mock);
