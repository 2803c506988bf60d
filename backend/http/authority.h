/* The authorities that vouch for clients. The handshake only proves that a client has the key of
 * the certificate that it shows. Safe from any thread. */
#pragma once

#include "backend/http/request.h"

struct authority;

/* ST_INVALID: `pem` holds no certificate, or a damaged one. */
enum status authority_parse(struct span pem, struct authority **authority, struct error *err);
/* NULL is fine. */
void authority_free(struct authority *authority);

/* `chain` is DER, the client's own first. Checks signatures, purpose and the dates of beginning.
 * The end is only reported, as the earliest in the chain, since an apply may outlast it. */
struct http_certificate authority_verify(const struct authority *authority,
                                         const struct span *chain, size_t count);
