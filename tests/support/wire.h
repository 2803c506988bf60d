/* A site behind the real HTTP server, and raw connections to it, in clear or over TLS. */
#pragma once

#include <openssl/ssl.h>

#include "backend/http/server.h"
#include "tests/support/site.h"

#define WIRE_TOKEN "Authorization: Bearer " SITE_TOKEN "\r\n"

struct front {
    struct site *site;
    struct http_options options; /* For front_start. No timeout is near. */
    struct http_server *server;
    uint16_t port;

    /* How many requests the application has begun, and ended. */
    _Atomic unsigned begun;
    _Atomic unsigned ended;
};

/* For cmocka. The teardown frees `options.tls`. */
int front_setup(void **state);
int front_teardown(void **state);
#define front_test(test) cmocka_unit_test_setup_teardown(test, front_setup, front_teardown)

/* Takes up the site's current options. */
void front_start(struct front *front);
void front_stop(struct front *front);

/* Polls until the counter has reached `count`. */
void front_await(const _Atomic unsigned *counter, unsigned count);

struct wire {
    int socket;
    SSL *tls;
    struct buf reply; /* The last one, with its headers. */
};

/* `socket` is negative if the connection is refused. */
struct wire wire_open(const struct front *front);
void wire_release(struct wire *wire);

void wire_send(struct wire *wire, struct span bytes);
/* Sends a request's head. `line` is the method and the target, and each header ends in CRLF. */
void wire_begin(struct wire *wire, const char *line, const char *headers);
/* The same, with the admin's token and a Content-Length. */
void wire_announce(struct wire *wire, const char *line, size_t length, const char *headers);

/* Reads one reply and gives its status; 0 if the connection ends first. */
unsigned wire_read(struct wire *wire);

/* A whole request, with the admin's token. */
unsigned wire_call(struct wire *wire, const char *line, const char *body);

#define assert_reply(wire, call, status, part)                                                     \
    do {                                                                                           \
        assert_int_equal(call, status);                                                            \
        assert_contains(buf_text(&(wire)->reply), part);                                           \
    } while (0)
