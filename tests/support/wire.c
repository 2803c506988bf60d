#include "tests/support/wire.h"

#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <unistd.h>

#include "tests/support/unit.h"

enum {
    PATIENCE_S = 60,
    FOR_GOOD_MS = 10 * 60 * 1000,
};

static void count_begin(void *self, struct http_request *request)
{
    struct front *front = self;
    struct http_app app = api_app(front->site->node.api);

    app.begin(app.self, request);
    front->begun++;
}

static void pass_receive(void *self, struct http_request *request, struct span bytes)
{
    struct http_app app = api_app(((struct front *)self)->site->node.api);

    app.receive(app.self, request, bytes);
}

static void pass_handle(void *self, struct http_request *request)
{
    struct http_app app = api_app(((struct front *)self)->site->node.api);

    app.handle(app.self, request);
}

static void count_end(void *self, struct http_request *request, bool delivered)
{
    struct front *front = self;
    struct http_app app = api_app(front->site->node.api);

    app.end(app.self, request, delivered);
    front->ended++;
}

int front_setup(void **state)
{
    struct front *front = mem_alloc(sizeof(*front));

    signal(SIGPIPE, SIG_IGN);
    site_setup(state);
    front->site = *state;
    front->options = (struct http_options){.listen = "127.0.0.1:0",
                                           .connections_max = 16,
                                           .request_timeout_ms = FOR_GOOD_MS,
                                           .idle_timeout_ms = FOR_GOOD_MS};
    *state = front;
    return 0;
}

int front_teardown(void **state)
{
    struct front *front = *state;

    front_stop(front);
    tls_free(front->options.tls);
    *state = front->site;
    free(front);
    return site_teardown(state);
}

void front_start(struct front *front)
{
    struct http_app app = {count_begin, pass_receive, pass_handle, count_end, front};
    struct error err;

    site_restart(front->site);
    assert_int_equal(http_server_start(&front->options, app, &front->server, &err), ST_OK);
    front->port = (uint16_t)strtoul(strrchr(http_server_url(front->server), ':') + 1, NULL, 10);
}

void front_stop(struct front *front)
{
    if (front->server != NULL) {
        http_server_stop(front->server);
        front->server = NULL;
    }
}

void front_await(const _Atomic unsigned *counter, unsigned count)
{
    for (int waited_ms = 0; *counter < count; waited_ms++) {
        assert_true(waited_ms < PATIENCE_S * 1000);
        usleep(1000);
    }
}

struct wire wire_open(const struct front *front)
{
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons(front->port),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};
    const struct timeval patience = {.tv_sec = PATIENCE_S};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    if (connect(fd, (const struct sockaddr *)&address, sizeof(address)) != 0) {
        close(fd);
        fd = -1;
    }
    return (struct wire){.socket = fd};
}

void wire_release(struct wire *wire)
{
    SSL_free(wire->tls);
    if (wire->socket >= 0) {
        close(wire->socket);
    }
    buf_release(&wire->reply);
    *wire = (struct wire){.socket = -1};
}

void wire_send(struct wire *wire, struct span bytes)
{
    if (wire->tls == NULL) {
        send(wire->socket, bytes.data, bytes.len, 0);
    } else if (bytes.len > 0) {
        SSL_write(wire->tls, bytes.data, (int)bytes.len);
    }
}

void wire_begin(struct wire *wire, const char *line, const char *headers)
{
    SCOPED_FREE char *head = mem_printf("%s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", line, headers);

    wire_send(wire, span_of(head));
}

void wire_announce(struct wire *wire, const char *line, size_t length, const char *headers)
{
    SCOPED_FREE char *all = mem_printf(WIRE_TOKEN "Content-Length: %zu\r\n%s", length, headers);

    wire_begin(wire, line, all);
}

static bool read_some(struct wire *wire, size_t len)
{
    char *room = buf_reserve(&wire->reply, len);

    errno = 0;
    ssize_t got =
        wire->tls != NULL ? SSL_read(wire->tls, room, (int)len) : recv(wire->socket, room, len, 0);
    /* A server that stays silent must not pass for one that hung up. */
    assert_false(got < 0 && errno == EAGAIN);
    buf_advance(&wire->reply, got > 0 ? (size_t)got : 0);
    return got > 0;
}

unsigned wire_read(struct wire *wire)
{
    struct buf *reply = &wire->reply;

    buf_truncate(reply, 0);
    while (strstr(buf_text(reply), "\r\n\r\n") == NULL) {
        if (!read_some(wire, 1)) {
            return 0;
        }
    }
    const char *length = strstr(reply->data, "Content-Length: ");
    size_t total = reply->len + (length == NULL ? 0 : strtoul(strchr(length, ' '), NULL, 10));
    while (reply->len < total) {
        if (!read_some(wire, total - reply->len)) {
            return 0;
        }
    }
    return (unsigned)strtoul(reply->data + strlen("HTTP/1.1 "), NULL, 10);
}

unsigned wire_call(struct wire *wire, const char *line, const char *body)
{
    wire_announce(wire, line, strlen(body), "");
    wire_send(wire, span_of(body));
    return wire_read(wire);
}
