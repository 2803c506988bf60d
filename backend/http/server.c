#include "backend/http/server.h"

#include <assert.h>
#include <gnutls/abstract.h>
#include <microhttpd.h>
#include <poll.h>
#include <strings.h>

#include "backend/http/connections.h"
#include "backend/http/listener.h"
#include "backend/http/tls_link.h"
#include "base/clock.h"
#include "base/units.h"
#include "base/wait_limit.h"

enum {
    /* Receives with a third of the CPU that the default 32 KiB takes. */
    CONNECTION_BUFFER_BYTES = 128 * 1024,
    STREAM_PIECE_BYTES = 128 * 1024,
    /* Room beyond the requests in work, so that one more can still be told why it must wait. */
    SPARE_CONNECTIONS = 64,
    /* Unauthenticated callers may wait for the store, the locks, readiness and a few issuers at
     * once. */
    WAITING_CONNECTIONS = 8 * WAIT_LIMIT_CALLERS,
};

struct http_server {
    struct MHD_Daemon *daemon;
    struct listener listener;
    struct connections *connections;
    struct http_app app;
    struct tls *tls;
    struct proxies proxies;
    bool needs_certificate;
    char *url;
    char *too_slow_message;
    struct buf too_slow_reply;
};

struct socket_state {
    struct peer *peer;
    struct tls_link *link; /* NULL without TLS. */
};

/* One request, from its first line until its reply is sent. */
struct transfer {
    struct http_server *server;
    struct peer *peer;
    struct tls_link *link;
    char *target;
    bool begun;
    struct http_request request;
};

static void render_reply(const struct http_reply *reply, struct buf *out)
{
    buf_printf(out, "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: %zu\r\n", reply->status,
               MHD_get_reason_phrase_for(reply->status), reply->body.len);
    for (size_t i = 0; i + 1 < reply->headers.count; i += 2) {
        buf_printf(out, "%s: %s\r\n", reply->headers.items[i], reply->headers.items[i + 1]);
    }
    buf_printf(out, "\r\n%s", buf_text(&reply->body));
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void on_connection(void *self, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = self;
    struct socket_state *state = *context;

    if (event != MHD_CONNECTION_NOTIFY_STARTED) {
        tls_link_free(state->link);
        peer_free(state->peer);
        free(state);
        return;
    }
    *context = state = mem_alloc(sizeof(*state));
    state->peer = peer_new(server->connections, socket_of(connection));
    if (server->tls != NULL) {
        state->link = tls_link_new(
            server->tls,
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session,
            socket_of(connection), state->peer);
    }
}

/* The only place where libmicrohttpd shows the target undecoded: its own decoding cuts at a NUL. */
static void *on_request_line(void *self, const char *target, struct MHD_Connection *connection)
{
    struct transfer *transfer = mem_alloc(sizeof(*transfer));
    const struct socket_state *state =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;

    transfer->server = self;
    transfer->peer = state->peer;
    transfer->link = state->link;
    transfer->target = mem_strdup(target == NULL ? "" : target);
    return transfer;
}

static enum MHD_Result add_header(void *request, enum MHD_ValueKind kind, const char *name,
                                  const char *value)
{
    (void)kind;
    http_request_add_header(request, span_of(name), span_of(value));
    return MHD_YES;
}

static ssize_t read_stream(void *self, uint64_t position, char *room, size_t len)
{
    struct transfer *transfer = self;
    struct http_stream *stream = &transfer->request.reply.stream;
    uint64_t left = (uint64_t)stream->size - position;
    size_t filled = stream->read(stream->self, room, left < len ? (size_t)left : len);

    peer_progress(transfer->peer);
    return filled > 0 ? (ssize_t)filled : MHD_CONTENT_READER_END_WITH_ERROR;
}

static enum MHD_Result send_reply(struct transfer *transfer, struct MHD_Connection *connection)
{
    struct http_reply *reply = &transfer->request.reply;

    assert(reply->status != 0);
    /* Always with a Content-Length: without one, clients take a cut reply for a whole one. */
    struct MHD_Response *response = mem_check(
        reply->stream.read != NULL
            ? MHD_create_response_from_callback((uint64_t)reply->stream.size, STREAM_PIECE_BYTES,
                                                read_stream, transfer, NULL)
            : MHD_create_response_from_buffer(reply->body.len, reply->body.data,
                                              MHD_RESPMEM_PERSISTENT));
    for (size_t i = 0; i + 1 < reply->headers.count; i += 2) {
        MHD_add_response_header(response, reply->headers.items[i], reply->headers.items[i + 1]);
    }
    if (MHD_get_response_header(response, "Cache-Control") == NULL) {
        MHD_add_response_header(response, "Cache-Control", "no-store");
    }
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    peer_enter(transfer->peer, PHASE_SENDING, SPAN(""));

    enum MHD_Result result = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

/* Closing on a client that is still sending would hide the status from it. */
static void start_discarding(struct transfer *transfer)
{
    SCOPED(buf) rendered = {0};

    render_reply(&transfer->request.reply, &rendered);
    peer_enter(transfer->peer, PHASE_REFUSED, buf_span(&rendered));
}

/* The request counts against no limit meanwhile. Dropping the peer shuts its socket, which ends the
 * wait. */
static void delay_reply(struct transfer *transfer)
{
    struct pollfd hangup = {.fd = transfer->request.socket};

    start_discarding(transfer);
    poll(&hangup, 1, (int)transfer->request.reply.delay_ms);
}

static enum status require_certificate(const struct http_certificate *certificate,
                                       struct error *err)
{
    const char *flaw = certificate->flaw != NULL ? certificate->flaw : "none was shown";

    if (certificate->verified && certificate->expires_ms > clock_wall_ms(&system_clock)) {
        return ST_OK;
    }
    return error_refuse(err, CAUSE_UNAUTHENTICATED,
                        "this server requires a valid client certificate: %s. Set "
                        "client_certificate_pem, or --client-cert, to one from its tls_client_ca",
                        certificate->verified ? "this one has expired" : flaw);
}

static enum status check_admission(struct transfer *transfer, struct error *err)
{
    struct http_certificate *certificate = &transfer->request.certificate;

    if (transfer->link != NULL) {
        *certificate = tls_link_certificate(transfer->link);
    }
    enum status status =
        transfer->server->needs_certificate ? require_certificate(certificate, err) : ST_OK;
    return status == ST_OK ? connections_check_open(transfer->server->connections, err) : status;
}

static enum MHD_Result begin_request(struct transfer *transfer, struct MHD_Connection *connection,
                                     const char *method)
{
    struct http_server *server = transfer->server;
    struct http_request *request = &transfer->request;
    struct error err;

    if (!peer_enter(transfer->peer, PHASE_HANDLING, SPAN(""))) {
        return MHD_NO;
    }
    http_request_init(request, method, transfer->target);
    request->socket = socket_of(connection);
    request->peer = transfer->peer;
    address_to_text(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
        request->address);
    MHD_get_connection_values(connection, MHD_HEADER_KIND, add_header, request);
    request->secure = transfer->link != NULL;
    proxies_find_client(&server->proxies, request);
    if (request->reply.status == 0 && check_admission(transfer, &err) != ST_OK) {
        http_reply_error(&request->reply, err.cause, err.message, NULL);
    }
    transfer->begun = true;
    server->app.begin(server->app.self, request);
    if (request->reply.delay_ms > 0) {
        delay_reply(transfer);
    }

    const char *expect = http_request_header(request, "Expect");
    if (request->reply.status == 0 && request->from_unauthenticated) {
        peer_enter(transfer->peer, PHASE_REFUSED, buf_span(&server->too_slow_reply));
    } else if (request->reply.status == 0) {
        peer_enter(transfer->peer, PHASE_RECEIVING, buf_span(&server->too_slow_reply));
    } else if (expect != NULL && strcasecmp(expect, "100-continue") == 0) {
        return send_reply(transfer, connection);
    } else {
        start_discarding(transfer);
    }
    return MHD_YES;
}

static void handle_request(struct transfer *transfer)
{
    const struct http_app *app = &transfer->server->app;
    struct http_request *request = &transfer->request;

    app->handle(app->self, request);
    if (request->reply.delay_ms > 0) {
        delay_reply(transfer);
    }
}

static enum MHD_Result on_request(void *self, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_len, void **context)
{
    struct http_server *server = self;
    struct transfer *transfer = *context;
    struct http_request *request = &transfer->request;

    (void)url;
    (void)version;
    if (!transfer->begun) {
        return begin_request(transfer, connection, method);
    }
    if (*upload_len > 0) {
        if (request->reply.status == 0) {
            peer_pause(transfer->peer);
            server->app.receive(server->app.self, request, (struct span){upload, *upload_len});
            peer_resume(transfer->peer);
            if (request->reply.status != 0) {
                start_discarding(transfer);
            }
        }
        peer_progress(transfer->peer);
        *upload_len = 0;
        return MHD_YES;
    }
    if (!peer_enter(transfer->peer, PHASE_HANDLING, SPAN(""))) {
        if (transfer->link != NULL) {
            tls_link_send_final_reply(transfer->link);
        }
        return MHD_NO;
    }
    if (request->reply.status == 0) {
        handle_request(transfer);
    }
    return send_reply(transfer, connection);
}

static void on_completed(void *self, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode how)
{
    struct http_server *server = self;
    struct transfer *transfer = *context;

    (void)connection;
    if (transfer == NULL) {
        return;
    }
    if (transfer->begun) {
        struct http_reply *reply = &transfer->request.reply;

        if (reply->status == 0 && peer_timed_out(transfer->peer)) {
            http_reply_error(reply, CAUSE_TOO_SLOW, server->too_slow_message, NULL);
        }
        server->app.end(server->app.self, &transfer->request,
                        how == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    }
    peer_enter(transfer->peer, PHASE_WAITING, SPAN(""));
    http_request_release(&transfer->request);
    free(transfer->target);
    free(transfer);
    *context = NULL;
}

static void server_free(struct http_server *server)
{
    connections_free(server->connections);
    listener_release(&server->listener);
    buf_release(&server->too_slow_reply);
    free(server->too_slow_message);
    free(server->url);
    free(server);
}

static void prepare_too_slow(struct http_server *server, const struct http_options *options)
{
    SCOPED(http_reply) reply = {0};

    server->too_slow_message =
        mem_printf("the request took over %s to arrive, or paused for over %s. Send it again, or "
                   "raise request_timeout or idle_timeout",
                   units_duration(options->request_timeout_ms).text,
                   units_duration(options->idle_timeout_ms).text);
    http_reply_error(&reply, CAUSE_TOO_SLOW, server->too_slow_message, NULL);
    render_reply(&reply, &server->too_slow_reply);
}

/* The library starts only with a certificate, or a way to get one. It is never asked, since each
 * connection is given credentials of its own. */
static int no_certificate(gnutls_session_t session, const gnutls_datum_t *authorities,
                          int authority_count, const gnutls_pk_algorithm_t *algorithms,
                          int algorithm_count, gnutls_pcert_st **chain, unsigned *count,
                          gnutls_privkey_t *key)
{
    (void)session;
    (void)authorities;
    (void)authority_count;
    (void)algorithms;
    (void)algorithm_count;
    *chain = NULL;
    *count = 0;
    *key = NULL;
    return -1;
}

static void add_connection(void *daemon, int socket, const struct sockaddr *address, socklen_t len)
{
    MHD_add_connection(daemon, socket, address, len);
}

/* Lowers the limits until the connections' threads fit in `threads_max`. Returns how many threads
 * there may be: more than the limits, for connections that cannot be dropped or have yet to close.
 */
static size_t fit_limits(struct connections_limits *limits, size_t threads_max)
{
    size_t threads = 2 * limits->connections_max + WAITING_CONNECTIONS;

    if (threads_max == 0 || threads <= threads_max) {
        return threads;
    }
    if (limits->connections_max > threads_max * 7 / 8) {
        limits->connections_max = threads_max * 7 / 8;
    }
    if (limits->requests_max > threads_max * 3 / 4) {
        limits->requests_max = threads_max * 3 / 4;
    }
    return threads_max;
}

enum status http_server_start(const struct http_options *options, struct http_app app,
                              struct http_server **started, struct error *err)
{
    struct connections_limits limits = {
        options->connections_max, options->connections_max + SPARE_CONNECTIONS,
        options->request_timeout_ms, options->idle_timeout_ms, options->tls != NULL};
    size_t threads_max = fit_limits(&limits, options->threads_max);
    struct listener listener;
    enum status status = listener_open(options->listen, options->loopback_only, &listener, err);

    if (status != ST_OK) {
        return status;
    }
    struct http_server *server = mem_alloc(sizeof(*server));
    server->listener = listener;
    server->connections = connections_new(&limits);
    server->app = app;
    server->tls = options->tls;
    server->proxies = options->proxies;
    server->needs_certificate = options->needs_certificate;
    server->url = mem_printf("%s://%s", server->tls != NULL ? "https" : "http", listener.authority);
    prepare_too_slow(server, options);

    struct MHD_OptionItem settings[] = {
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)threads_max, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER_BYTES, NULL},
        {MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server},
        {MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_request_line, server},
        {MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, server},
        /* Without TLS, the list ends here. */
        {server->tls != NULL ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_CERT_CALLBACK, 0, (void *)no_certificate},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
            MHD_USE_NO_LISTEN_SOCKET | (server->tls != NULL ? MHD_USE_TLS : 0),
        0, NULL, NULL, on_request, server, MHD_OPTION_ARRAY, settings, MHD_OPTION_END);
    if (server->daemon == NULL) {
        server_free(server);
        return error_set(err, ST_FAILED,
                         "the HTTP server did not start. Check the limits on threads and files");
    }
    listener_start(&server->listener, add_connection, server->daemon, options->log);
    *started = server;
    return ST_OK;
}

const char *http_server_url(const struct http_server *server)
{
    return server->url;
}

void http_server_stop(struct http_server *server)
{
    listener_stop(&server->listener);
    connections_drain(server->connections);
    MHD_stop_daemon(server->daemon);
    server_free(server);
}
