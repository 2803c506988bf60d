/* One request and its reply, as an application sees them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

enum {
    HTTP_ADDRESS_SIZE = 48
};

/* A body that is produced while it is sent. */
struct http_stream {
    /* Fills some of `room` and returns how much. 0 before `size` bytes breaks the connection. */
    size_t (*read)(void *self, char *room, size_t len);
    void (*free)(void *self);
    void *self;
    int64_t size;
};

struct http_reply {
    unsigned status;        /* 0 until the request is answered. */
    struct strings headers; /* Name, value, name, value... */
    struct buf body;
    struct http_stream stream; /* Takes the place of `body` if it has a `read`. */
};

/* Why the server wants a request answered without being handled. */
enum http_trouble {
    HTTP_NO_TROUBLE,
    HTTP_BAD_ENCODING, /* The path or the query has a bad percent-escape, or a NUL. */
    HTTP_TOO_MANY_CONNECTIONS,
    HTTP_STOPPING,
    HTTP_TOO_SLOW,
};

struct http_request {
    char *method;
    char *path;             /* Decoded. */
    struct strings query;   /* Decoded: name, value, name, value... */
    struct strings headers; /* Likewise. */
    char address[HTTP_ADDRESS_SIZE];
    int64_t length; /* From Content-Length; -1 without one. */
    enum http_trouble trouble;
    struct http_reply reply;
    void *app_state;
};

/* The server calls `begin` once the headers are in, `receive` for each piece of the body, and then
 * `handle`, which must answer. An earlier answer skips the calls that are left. `end` always
 * follows `begin`; `delivered` is false if the connection broke first. All run on one thread. */
struct http_app {
    void (*begin)(void *self, struct http_request *request);
    void (*receive)(void *self, struct http_request *request, struct span bytes);
    void (*handle)(void *self, struct http_request *request);
    void (*end)(void *self, struct http_request *request, bool delivered);
    void *self;
};

/* `target` is the path and query as sent. */
void http_request_init(struct http_request *request, const char *method, const char *target);
void http_request_add_header(struct http_request *request, struct span name, struct span value);
void http_request_release(struct http_request *request);

/* The first value, or NULL. A header's name may be in any letter case. */
const char *http_request_header(const struct http_request *request, const char *name);
const char *http_request_query(const struct http_request *request, const char *name);

/* Control characters in `value` are escaped. */
void http_reply_add_header(struct http_reply *reply, const char *name, const char *value);
