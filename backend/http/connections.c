#include "backend/http/connections.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/ticker.h"

enum {
    CHECK_EVERY_MS = 200,
    /* A client that has stopped sending a refused body is waiting for the answer. */
    REFUSED_SILENCE_MS = 2000,
    CLOSING_MS = 2000,
};

struct peer {
    struct connections *connections;
    int socket;
    _Atomic int64_t progress_ms;
    _Atomic bool closing;
    _Atomic bool timed_out;
    _Atomic int64_t paused_at_ms; /* 0 unless its clock is paused. */
    _Atomic int64_t paused_ms;    /* In this phase. */

    /* Under the mutex of `struct connections`. */
    TAILQ_ENTRY(peer) link;
    enum phase phase;
    int64_t phase_ms;
    struct buf final_reply;
    bool admitted;
    bool dropped;
};

struct connections {
    struct connections_limits limits;
    struct ticker *timeout_checker;
    pthread_mutex_t mutex;
    pthread_cond_t request_ended;
    TAILQ_HEAD(, peer) peers; /* Those not dropped, by when their phase began. */
    size_t working;
    size_t requests;
    _Atomic bool draining;
};

static int64_t now_ms(void)
{
    return clock_steady_ms(&system_clock);
}

static void unlist_peer(struct peer *peer)
{
    if (!peer->dropped) {
        TAILQ_REMOVE(&peer->connections->peers, peer, link);
        peer->connections->working--;
        peer->dropped = true;
    }
}

/* libmicrohttpd cannot answer in the middle of a body, so the final reply goes straight out. */
static void drop_peer(struct peer *peer)
{
    if (peer->final_reply.len > 0 && !peer->connections->limits.encrypted) {
        send(peer->socket, peer->final_reply.data, peer->final_reply.len,
             MSG_DONTWAIT | MSG_NOSIGNAL);
    }
    shutdown(peer->socket, SHUT_RDWR);
    unlist_peer(peer);
}

static void time_out_peer(struct peer *peer, int64_t now)
{
    peer->timed_out = true;
    if (peer->connections->limits.encrypted && peer->final_reply.len > 0 && !peer->closing) {
        peer->closing = true;
        peer->phase_ms = now;
        shutdown(peer->socket, SHUT_RD);
    } else {
        drop_peer(peer);
    }
}

static bool has_timed_out(const struct peer *peer, int64_t now)
{
    const struct connections_limits *limits = &peer->connections->limits;
    int64_t silence_ms =
        peer->phase == PHASE_REFUSED ? REFUSED_SILENCE_MS : limits->idle_timeout_ms;

    if (peer->closing) {
        return now - peer->phase_ms > CLOSING_MS;
    }
    if (peer->paused_at_ms != 0) {
        return false;
    }
    /* Headers count as no progress, so that a client cannot keep a connection by sending them
     * slowly. */
    return peer->phase != PHASE_HANDLING &&
           (now - peer->progress_ms > silence_ms ||
            now - peer->phase_ms - peer->paused_ms > limits->request_timeout_ms);
}

static void check_timeouts(void *self)
{
    struct connections *connections = self;
    int64_t now = now_ms();

    pthread_mutex_lock(&connections->mutex);
    for (struct peer *peer = TAILQ_FIRST(&connections->peers), *next = NULL; peer != NULL;
         peer = next) {
        next = TAILQ_NEXT(peer, link);
        if (has_timed_out(peer, now)) {
            time_out_peer(peer, now);
        }
    }
    pthread_mutex_unlock(&connections->mutex);
}

struct connections *connections_new(const struct connections_limits *limits)
{
    struct connections *connections = mem_alloc(sizeof(*connections));

    connections->limits = *limits;
    pthread_mutex_init(&connections->mutex, NULL);
    pthread_cond_init(&connections->request_ended, NULL);
    TAILQ_INIT(&connections->peers);
    connections->timeout_checker = ticker_new(CHECK_EVERY_MS, check_timeouts, connections);
    return connections;
}

void connections_free(struct connections *connections)
{
    ticker_free(connections->timeout_checker);
    pthread_cond_destroy(&connections->request_ended);
    pthread_mutex_destroy(&connections->mutex);
    free(connections);
}

void connections_drain(struct connections *connections)
{
    pthread_mutex_lock(&connections->mutex);
    connections->draining = true;
    while (connections->requests > 0) {
        pthread_cond_wait(&connections->request_ended, &connections->mutex);
    }
    pthread_mutex_unlock(&connections->mutex);
}

enum status connections_check_open(struct connections *connections, struct error *err)
{
    return connections->draining
               ? error_refuse(err, CAUSE_BUSY, "this server is shutting down. Try again")
               : ST_OK;
}

/* Drops the connection that has been idle longest. Requests that wait for authentication are not
 * counted: base/wait_limit.h bounds them, and they must not push other connections out. */
static void make_room(struct connections *connections)
{
    struct peer *oldest = NULL;
    struct peer *peer = NULL;
    size_t counted = 0;

    TAILQ_FOREACH (peer, &connections->peers, link) {
        bool is_idle = !peer->admitted && peer->phase != PHASE_HANDLING;

        counted += peer->admitted || is_idle;
        oldest = oldest == NULL && is_idle ? peer : oldest;
    }
    if (oldest != NULL && counted >= connections->limits.connections_max) {
        drop_peer(oldest);
    }
}

struct peer *peer_new(struct connections *connections, int socket)
{
    struct peer *peer = mem_alloc(sizeof(*peer));

    peer->connections = connections;
    peer->socket = socket;
    peer->progress_ms = peer->phase_ms = now_ms();

    pthread_mutex_lock(&connections->mutex);
    if (connections->working >= connections->limits.connections_max) {
        make_room(connections);
    }
    TAILQ_INSERT_TAIL(&connections->peers, peer, link);
    connections->working++;
    pthread_mutex_unlock(&connections->mutex);
    return peer;
}

bool peer_enter(struct peer *peer, enum phase phase, struct span final_reply)
{
    struct connections *connections = peer->connections;

    pthread_mutex_lock(&connections->mutex);
    if (peer->admitted && (phase == PHASE_WAITING || phase == PHASE_REFUSED)) {
        peer->admitted = false;
        connections->requests--;
        pthread_cond_signal(&connections->request_ended);
    }
    bool listed = !peer->dropped && !peer->closing;
    if (listed) {
        peer->phase = phase;
        peer->paused_ms = 0;
        peer->progress_ms = peer->phase_ms = now_ms();
        buf_truncate(&peer->final_reply, 0);
        buf_add(&peer->final_reply, final_reply);
        TAILQ_REMOVE(&connections->peers, peer, link);
        TAILQ_INSERT_TAIL(&connections->peers, peer, link);
    }
    pthread_mutex_unlock(&connections->mutex);
    return listed;
}

void peer_free(struct peer *peer)
{
    peer_enter(peer, PHASE_WAITING, SPAN(""));
    pthread_mutex_lock(&peer->connections->mutex);
    unlist_peer(peer);
    pthread_mutex_unlock(&peer->connections->mutex);
    buf_release(&peer->final_reply);
    free(peer);
}

enum status peer_admit(struct peer *peer, bool is_query, struct error *err)
{
    struct connections *connections = peer->connections;
    size_t most = connections->limits.requests_max;

    pthread_mutex_lock(&connections->mutex);
    enum status status = connections_check_open(connections, err);
    if (status == ST_OK && connections->requests >= most - (is_query ? most / 4 : 0)) {
        status = error_refuse(err, CAUSE_BUSY,
                              "this server is working for %zu connections already, which is its "
                              "limit. Try again, or raise max_connections. A node with little "
                              "memory has a lower limit",
                              connections->requests);
    } else if (status == ST_OK) {
        peer->admitted = true;
        connections->requests++;
    }
    pthread_mutex_unlock(&connections->mutex);
    return status;
}

void peer_progress(struct peer *peer)
{
    peer->progress_ms = now_ms();
}

void peer_pause(struct peer *peer)
{
    peer->paused_at_ms = now_ms();
}

void peer_resume(struct peer *peer)
{
    peer_progress(peer);
    peer->paused_ms += peer->progress_ms - peer->paused_at_ms;
    peer->paused_at_ms = 0;
}

bool peer_is_closing(const struct peer *peer)
{
    return peer->closing;
}

void peer_take_final_reply(struct peer *peer, struct buf *reply)
{
    pthread_mutex_lock(&peer->connections->mutex);
    if (peer->closing) {
        buf_move(reply, &peer->final_reply);
    }
    pthread_mutex_unlock(&peer->connections->mutex);
}

bool peer_timed_out(const struct peer *peer)
{
    return peer->timed_out;
}
