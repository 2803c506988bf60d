/* The TLS side of one connection. Between its start and its end, only the connection's own thread
 * may use it. */
#pragma once

#include <gnutls/gnutls.h>

#include "backend/http/connections.h"
#include "backend/http/tls.h"

/* TLS 1.2 and up, with forward secrecy and authenticated encryption. */
#define TLS_PRIORITIES                                                                             \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-DHE-RSA:-AES-128-CBC:-AES-256-CBC"

/* Before the handshake, gives `session` the newest certificate. Borrows all. */
struct tls_link *tls_link_new(struct tls *tls, gnutls_session_t session, int socket,
                              struct peer *peer);
/* NULL is fine. */
void tls_link_free(struct tls_link *link);

/* What the client showed, verified against the newest tls_client_ca. */
struct http_certificate tls_link_certificate(struct tls_link *link);

/* If the peer has timed out, sends its final reply, once: see peer_is_closing. */
void tls_link_send_final_reply(struct tls_link *link);
