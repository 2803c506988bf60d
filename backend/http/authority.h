/* The authorities that vouch for clients. The handshake only proves that a client has the key of
 * the certificate that it shows. Safe from any thread. */
#pragma once

#include <openssl/x509_vfy.h>

#include "backend/http/request.h"

/* Gives a store for X509_STORE_free. ST_INVALID: `pem` holds no certificate, or a damaged one. */
enum status authority_parse(struct span pem, X509_STORE **authority, struct error *err);

/* `chain` is DER, the client's own first. Checks signatures, purpose and start dates. The earliest
 * expiry in the chain is reported and not enforced, since an apply may outlast it. */
struct http_certificate authority_verify(X509_STORE *authority, const struct span *chain,
                                         size_t count);
