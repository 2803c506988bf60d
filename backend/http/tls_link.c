#include "backend/http/tls_link.h"

#include <poll.h>
#include <sys/socket.h>

struct tls_link {
    struct tls *tls;
    struct tls_snapshot *snapshot;
    gnutls_session_t session;
    int socket;
    struct peer *peer;
    struct http_certificate certificate;
    uint64_t verified_by; /* A snapshot's number. */
};

void tls_link_send_final_reply(struct tls_link *link)
{
    SCOPED(buf) reply = {0};

    peer_take_final_reply(link->peer, &reply);
    if (reply.len > 0) {
        gnutls_record_send(link->session, reply.data, reply.len);
    }
}

/* GnuTLS sends nothing once it has seen the input end, so the final reply must go out before this
 * returns 0. GnuTLS allows a send while a receive is under way. */
static ssize_t read_input(gnutls_transport_ptr_t self, void *room, size_t len)
{
    struct tls_link *link = self;
    ssize_t got = peer_is_closing(link->peer) ? 0 : recv(link->socket, room, len, 0);

    if (got == 0) {
        tls_link_send_final_reply(link);
    }
    return got;
}

static int await_input(gnutls_transport_ptr_t self, unsigned timeout_ms)
{
    const struct tls_link *link = self;

    return poll(&(struct pollfd){.fd = link->socket, .events = POLLIN}, 1, (int)timeout_ms);
}

struct tls_link *tls_link_new(struct tls *tls, gnutls_session_t session, int socket,
                              struct peer *peer)
{
    struct tls_link *link = mem_alloc(sizeof(*link));
    gnutls_transport_ptr_t receiver = NULL;
    gnutls_transport_ptr_t sender = NULL;

    *link = (struct tls_link){.tls = tls,
                              .snapshot = tls_snapshot_take(tls),
                              .session = session,
                              .socket = socket,
                              .peer = peer};
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, link->snapshot->credentials);
    /* Even a required one is only asked for, so that its lack can be explained over HTTP. */
    if (link->snapshot->authority != NULL) {
        gnutls_certificate_server_set_request(session, GNUTLS_CERT_REQUEST);
    }
    gnutls_transport_get_ptr2(session, &receiver, &sender);
    gnutls_transport_set_ptr2(session, link, sender);
    gnutls_transport_set_pull_function(session, read_input);
    gnutls_transport_set_pull_timeout_function(session, await_input);
    return link;
}

void tls_link_free(struct tls_link *link)
{
    if (link != NULL) {
        gnutls_credentials_clear(link->session);
        tls_snapshot_free(link->snapshot);
        free(link);
    }
}

struct http_certificate tls_link_certificate(struct tls_link *link)
{
    unsigned count = 0;
    const gnutls_datum_t *shown = gnutls_certificate_get_peers(link->session, &count);

    if (shown == NULL || link->snapshot->authority == NULL) {
        return (struct http_certificate){0};
    }
    struct tls_snapshot *newest = tls_snapshot_take(link->tls);
    if (link->verified_by != newest->number) {
        SCOPED_FREE struct span *chain = mem_resize(NULL, count, sizeof(*chain));

        for (unsigned i = 0; i < count; i++) {
            chain[i] = (struct span){(const char *)shown[i].data, shown[i].size};
        }
        link->certificate = authority_verify(newest->authority, chain, count);
        /* One that is not valid yet may be so by the next request. */
        link->verified_by = link->certificate.verified ? newest->number : 0;
    }
    tls_snapshot_free(newest);
    return link->certificate;
}
