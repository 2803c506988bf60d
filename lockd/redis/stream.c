#include "lockd/redis/stream.h"

#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/units.h"

#define CHECK_SCHEME                                                                               \
    "check that it runs, and that the URL says rediss if that port has TLS and redis if not"

enum {
    RECEIVE_BYTES = 16 * 1024
};

struct redis_tls {
    SSL_CTX *context;
    BIO_METHOD *socket; /* OpenSSL's own would raise SIGPIPE, and knows no deadline. */
};

struct redis_stream {
    int fd;
    SSL *ssl;
    int64_t timeout_ms;
    int64_t deadline_ms;
    int failure; /* The socket's errno, once it has failed. */
};

static void start_deadline(struct redis_stream *stream)
{
    stream->deadline_ms = clock_steady_ms(&system_clock) + stream->timeout_ms;
}

/* False with errno set. */
static bool await_socket(const struct redis_stream *stream, short event)
{
    for (;;) {
        int64_t left_ms = stream->deadline_ms - clock_steady_ms(&system_clock);
        struct pollfd wanted = {.fd = stream->fd, .events = event};
        int ready = poll(&wanted, 1, left_ms < 0 ? 0 : left_ms > INT_MAX ? INT_MAX : (int)left_ms);

        if (ready == 0) {
            errno = ETIMEDOUT;
        }
        if (ready >= 0 || errno != EINTR) {
            return ready > 0;
        }
    }
}

static bool socket_send(struct redis_stream *stream, const char *bytes, size_t len)
{
    while (len > 0) {
        ssize_t sent = send(stream->fd, bytes, len, MSG_NOSIGNAL);

        if (sent >= 0) {
            bytes += sent;
            len -= (size_t)sent;
        } else if (errno != EAGAIN || !await_socket(stream, POLLOUT)) {
            stream->failure = errno;
            return false;
        }
    }
    return true;
}

static bool socket_receive(struct redis_stream *stream, char *bytes, size_t room, size_t *len)
{
    while (await_socket(stream, POLLIN)) {
        ssize_t received = recv(stream->fd, bytes, room, 0);

        if (received > 0) {
            *len = (size_t)received;
            return true;
        }
        if (received == 0) {
            errno = ECONNRESET;
        }
        if (errno != EAGAIN) {
            break;
        }
    }
    stream->failure = errno;
    return false;
}

static int bio_write(BIO *bio, const char *bytes, size_t len, size_t *written)
{
    *written = socket_send(BIO_get_data(bio), bytes, len) ? len : 0;
    return *written == len;
}

static int bio_read(BIO *bio, char *bytes, size_t room, size_t *len)
{
    *len = 0;
    return socket_receive(BIO_get_data(bio), bytes, room, len);
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio;
    (void)number;
    (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static enum status load_files(SSL_CTX *context, const struct redis_options *options,
                              struct error *err)
{
    if (options->ca_file == NULL) {
        SSL_CTX_set_default_verify_paths(context);
    } else if (SSL_CTX_load_verify_locations(context, options->ca_file, NULL) != 1) {
        return error_set(err, ST_INVALID,
                         "cannot use %s as Redis's CA; name a readable file of PEM certificates",
                         options->ca_file);
    }
    if (options->cert_file == NULL && options->key_file == NULL) {
        return ST_OK;
    }
    /* An empty passphrase, or OpenSSL would ask for one on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    if (options->cert_file == NULL || options->key_file == NULL ||
        SSL_CTX_use_certificate_chain_file(context, options->cert_file) != 1 ||
        SSL_CTX_use_PrivateKey_file(context, options->key_file, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1) {
        return error_set(err, ST_INVALID,
                         "cannot use the client certificate for Redis; name both it and its key, "
                         "as readable PEM files without a passphrase");
    }
    return ST_OK;
}

enum status redis_tls_open(const struct redis_options *options, struct redis_tls **tls,
                           struct error *err)
{
    struct redis_tls *made = mem_alloc(sizeof(*made));

    made->socket = mem_check(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "redis"));
    BIO_meth_set_write_ex(made->socket, bio_write);
    BIO_meth_set_read_ex(made->socket, bio_read);
    BIO_meth_set_ctrl(made->socket, bio_control);
    made->context = mem_check(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_min_proto_version(made->context, TLS1_2_VERSION);
    SSL_CTX_set_verify(made->context, SSL_VERIFY_PEER, NULL);

    enum status status = load_files(made->context, options, err);
    ERR_clear_error();
    if (status != ST_OK) {
        redis_tls_free(made);
        return status;
    }
    *tls = made;
    return ST_OK;
}

void redis_tls_free(struct redis_tls *tls)
{
    if (tls != NULL) {
        SSL_CTX_free(tls->context);
        BIO_meth_free(tls->socket);
        free(tls);
    }
}

static enum status explain_failure(const struct redis_stream *stream, struct error *err)
{
    long verdict = stream->ssl == NULL ? X509_V_OK : SSL_get_verify_result(stream->ssl);
    const char *reason = stream->ssl == NULL ? NULL : ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    if (verdict != X509_V_OK) {
        return error_set(err, ST_FAILED,
                         "its certificate is not trusted (%s); name its CA's file, and use a host "
                         "name that the certificate lists",
                         X509_verify_cert_error_string(verdict));
    }
    if (stream->failure == ETIMEDOUT) {
        return error_set(err, ST_UNAVAILABLE, "no answer within %s; " CHECK_SCHEME,
                         units_duration(stream->timeout_ms).text);
    }
    if (stream->failure == 0 && reason != NULL) {
        return error_set(err, ST_FAILED,
                         "TLS failed (%s); check that this is its TLS port, and whether it wants a "
                         "client certificate (tls-auth-clients)",
                         reason);
    }
    return error_set(err, ST_UNAVAILABLE, "the connection was closed; " CHECK_SCHEME);
}

/* Gives 0, or an errno. */
static int connect_to(struct redis_stream *stream, const struct addrinfo *candidate)
{
    const int on = 1;
    int failure = 0;
    socklen_t size = sizeof(failure);

    stream->fd = socket(candidate->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (stream->fd < 0) {
        return errno;
    }
    setsockopt(stream->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    start_deadline(stream);
    if (connect(stream->fd, candidate->ai_addr, candidate->ai_addrlen) != 0 &&
        (errno != EINPROGRESS || !await_socket(stream, POLLOUT) ||
         getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &failure, &size) != 0)) {
        failure = errno;
    }
    if (failure != 0) {
        close(stream->fd);
        stream->fd = -1;
    }
    return failure;
}

static enum status connect_socket(struct redis_stream *stream, const struct redis_address *address,
                                  struct error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    SCOPED_FREE char *port = mem_printf("%d", address->port);
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(address->host, port, &hints, &found);

    if (failure != 0) {
        return error_set(err, ST_UNAVAILABLE, "cannot find the host (%s); check its name, and DNS",
                         gai_strerror(failure));
    }
    for (const struct addrinfo *at = found; at != NULL && stream->fd < 0; at = at->ai_next) {
        failure = connect_to(stream, at);
    }
    freeaddrinfo(found);
    if (stream->fd < 0) {
        errno = failure;
        return error_set(err, ST_UNAVAILABLE,
                         "cannot connect (%m); check that it runs, and the host and port");
    }
    return ST_OK;
}

static enum status start_tls(struct redis_stream *stream, const struct redis_tls *tls,
                             const char *host, struct error *err)
{
    BIO *bio = mem_check(BIO_new(tls->socket));

    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    stream->ssl = mem_check(SSL_new(tls->context));
    SSL_set_bio(stream->ssl, bio, bio);
    SSL_set_hostflags(stream->ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);

    bool named =
        X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(stream->ssl), host) == 1 ||
        (SSL_set1_host(stream->ssl, host) == 1 && SSL_set_tlsext_host_name(stream->ssl, host) == 1);
    if (named) {
        ERR_clear_error();
    }
    return named && SSL_connect(stream->ssl) == 1 ? ST_OK : explain_failure(stream, err);
}

enum status redis_stream_open(const struct redis_address *address, const struct redis_tls *tls,
                              int64_t timeout_ms, struct redis_stream **stream, struct error *err)
{
    struct redis_stream *made = mem_alloc(sizeof(*made));

    *made = (struct redis_stream){.fd = -1, .timeout_ms = timeout_ms};
    enum status status = connect_socket(made, address, err);
    if (status == ST_OK && tls != NULL) {
        status = start_tls(made, tls, address->host, err);
    }
    if (status != ST_OK) {
        redis_stream_free(made);
        return status;
    }
    *stream = made;
    return ST_OK;
}

void redis_stream_free(struct redis_stream *stream)
{
    if (stream == NULL) {
        return;
    }
    SSL_free(stream->ssl);
    if (stream->fd >= 0) {
        close(stream->fd);
    }
    free(stream);
}

enum status redis_stream_send(struct redis_stream *stream, struct span request, struct error *err)
{
    size_t written = 0;

    start_deadline(stream);
    if (stream->ssl == NULL) {
        return socket_send(stream, request.data, request.len) ? ST_OK
                                                              : explain_failure(stream, err);
    }
    ERR_clear_error();
    if (SSL_write_ex(stream->ssl, request.data, request.len, &written) == 1) {
        return ST_OK;
    }
    /* TLS 1.3 refuses a client only after the handshake, and the reason may be waiting here. */
    if (stream->failure != ETIMEDOUT) {
        char ignored = 0;

        stream->failure = 0;
        ERR_clear_error();
        SSL_read(stream->ssl, &ignored, 1);
    }
    return explain_failure(stream, err);
}

enum status redis_stream_receive(struct redis_stream *stream, struct buf *out, struct error *err)
{
    char *room = buf_reserve(out, RECEIVE_BYTES);
    size_t len = 0;

    if (stream->ssl == NULL ? !socket_receive(stream, room, RECEIVE_BYTES, &len)
                            : SSL_read_ex(stream->ssl, room, RECEIVE_BYTES, &len) != 1) {
        return explain_failure(stream, err);
    }
    buf_advance(out, len);
    return ST_OK;
}
