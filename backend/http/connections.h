/* The open connections, and the limits on them: how many requests are worked on at once, and how
 * long a peer may take. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

struct connections_limits {
    size_t requests_max;
    size_t connections_max; /* Past this, the one that has been of no use longest is dropped. */
    int64_t request_timeout_ms;
    int64_t idle_timeout_ms;
    bool encrypted; /* Nothing here then writes to a socket: see peer_is_parting. */
};

struct connections *connections_new(const struct connections_limits *limits);
void connections_free(struct connections *connections);

/* Admits no more requests, and waits for those that were admitted. */
void connections_drain(struct connections *connections);

/* ST_REFUSED: CAUSE_BUSY, once it is draining. */
enum status connections_check_open(struct connections *connections, struct error *err);

/* The socket stays the caller's, and must stay open until peer_free. A peer that overstays is
 * dropped by shutting its socket down. It starts out waiting for a request. */
struct peer *peer_new(struct connections *connections, int socket);
void peer_free(struct peer *peer);

/* Counts a request as being worked on, until peer_refused or peer_waiting. A query is not given
 * the last quarter of the places.
 * ST_REFUSED: CAUSE_BUSY. */
enum status peer_admit(struct peer *peer, bool is_query, struct error *err);

/* The body is arriving. If the peer is dropped now, it is first sent `last_words`. */
void peer_receiving(struct peer *peer, struct span last_words);

/* The request is answered, and its body is only read so that the client gets to see that. */
void peer_refused(struct peer *peer, struct span last_words);

/* Stops the clock. False if the peer was dropped already. */
bool peer_handling(struct peer *peer);

void peer_sending(struct peer *peer);
void peer_waiting(struct peer *peer);

/* Some of a body moved. */
void peer_progress(struct peer *peer);

/* The time between these two is the server's, as when an upload waits for memory, and counts
 * against neither timeout. */
void peer_pause(struct peer *peer);
void peer_resume(struct peer *peer);

/* An encrypted peer that overstays has only its input shut at first. That wakes its own thread,
 * which has a moment to take the last words and send them. They are given once, and only then. */
bool peer_is_parting(const struct peer *peer);
void peer_take_last_words(struct peer *peer, struct buf *words);

/* Whether it was dropped for being slow. */
bool peer_timed_out(struct peer *peer);
