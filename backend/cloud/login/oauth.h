/* The authorization code flow with PKCE (RFC 6749 and 7636), for the one client that there is. */
#pragma once

#include "backend/api/exchange.h"

/* What a client put in the address that it opened. Borrowed from the request. */
struct authorization {
    const char *redirect_uri;
    const char *state;
    struct sha256 binding; /* Keyed hash that ties a code to this client's PKCE verifier. */
};

/* From the request's query. ST_INVALID or ST_REFUSED: the message quotes nothing of it. */
enum status oauth_read_authorization(const struct exchange *exchange,
                                     struct authorization *authorization, struct error *err);

/* Where the browser hands the code to the client. */
void oauth_add_redirect(struct buf *url, const struct authorization *authorization,
                        struct span code);
