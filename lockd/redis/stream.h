/* A TCP connection to Redis, plain or with TLS, which hiredis 0.14 lacks. It never raises SIGPIPE.
 * For one thread at a time; after a failure it can only be freed. */
#pragma once

#include "lockd/redis.h"
#include "lockd/redis/url.h"

/* The trusted authorities and the client certificate. Safe to share between threads. */
struct redis_tls;
struct redis_stream;

/* ST_INVALID: a file that the options name is of no use. */
enum status redis_tls_open(const struct redis_options *options, struct redis_tls **tls,
                           struct error *err);
void redis_tls_free(struct redis_tls *tls);

/* `tls` is borrowed, or NULL. `timeout_ms` covers connecting, and then each request with its reply.
 * Here and below, ST_FAILED: TLS was refused. ST_UNAVAILABLE: anything else went wrong. */
enum status redis_stream_open(const struct redis_address *address, const struct redis_tls *tls,
                              int64_t timeout_ms, struct redis_stream **stream, struct error *err);
void redis_stream_free(struct redis_stream *stream);

enum status redis_stream_send(struct redis_stream *stream, struct span request, struct error *err);
/* Adds at least one byte. */
enum status redis_stream_receive(struct redis_stream *stream, struct buf *out, struct error *err);
