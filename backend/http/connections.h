/* The open connections, and the limits on them: how many requests are worked on at once, and how
 * long a peer may take. Safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

struct connections_limits {
    size_t requests_max;
    size_t connections_max; /* Past this, the connection that has been idle longest is dropped. */
    int64_t request_timeout_ms;
    int64_t idle_timeout_ms;
    bool encrypted; /* Nothing here then writes to a socket: see peer_is_closing. */
};

struct connections *connections_new(const struct connections_limits *limits);
void connections_free(struct connections *connections);

/* Admits no more requests, and waits for those that were admitted. */
void connections_drain(struct connections *connections);

/* ST_REFUSED: CAUSE_BUSY, once it is draining. */
enum status connections_check_open(struct connections *connections, struct error *err);

/* The socket stays the caller's, and must stay open until peer_free. A peer that times out is
 * dropped by shutting its socket down. It starts out waiting for a request. */
struct peer *peer_new(struct connections *connections, int socket);
void peer_free(struct peer *peer);

/* Counts a request as being worked on, until PHASE_REFUSED or PHASE_WAITING. A query is not given
 * the last quarter of the places.
 * ST_REFUSED: CAUSE_BUSY. */
enum status peer_admit(struct peer *peer, bool is_query, struct error *err);

enum phase {
    PHASE_WAITING,   /* For a request. */
    PHASE_RECEIVING, /* The body is arriving. */
    PHASE_REFUSED,   /* The body is only read so that the client gets to see the answer. */
    PHASE_HANDLING,  /* No timeout applies. */
    PHASE_SENDING,
};

/* Restarts the timeouts. A peer that is dropped in this phase is first sent `final_reply`, which
 * may be empty. False if the peer was dropped already. */
bool peer_enter(struct peer *peer, enum phase phase, struct span final_reply);
/* Some of a body moved. */
void peer_progress(struct peer *peer);

/* The time between these two is the server's, as when an upload waits for memory, and counts
 * against neither timeout. */
void peer_pause(struct peer *peer);
void peer_resume(struct peer *peer);

/* Only a connection's own thread can write TLS. So when an encrypted peer times out, just its input
 * is shut down. That wakes the thread, which has a moment to take the final reply and send it. */
bool peer_is_closing(const struct peer *peer);
void peer_take_final_reply(struct peer *peer, struct buf *reply);

/* Whether it was dropped for being slow. */
bool peer_timed_out(const struct peer *peer);
