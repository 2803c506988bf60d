/* The server's certificate and the clients' authority, which can be replaced while it serves. Safe
 * from any thread. */
#pragma once

#include "backend/http/authority.h"

/* Paths of PEM files, which must outlive the `struct tls`. */
struct tls_files {
    const char *cert; /* The server's own first, and then the rest of its chain. */
    const char *key;
    const char *client_ca; /* NULL: no client is asked for a certificate. */
};

struct tls;

/* ST_INVALID: the message names the file, and what is wrong with it. */
enum status tls_open(const struct tls_files *files, struct tls **opened, struct error *err);
/* NULL is fine. */
void tls_free(struct tls *tls);

/* Reads the files again. A failure, as above, changes nothing. */
enum status tls_reload(struct tls *tls, struct error *err);

/* `url`, which is https://HOST:PORT, with a host that the certificate is good for. To free. */
char *tls_url_for_clients(struct tls *tls, const char *url);

/* What one reading of the files gave. */
struct tls_snapshot {
    struct gnutls_certificate_credentials_st *credentials;
    X509_STORE *authority; /* May be NULL. */
    uint64_t number;       /* From 1. */
    _Atomic size_t holders;
};

/* The newest, which stays valid until tls_snapshot_free. */
struct tls_snapshot *tls_snapshot_take(struct tls *tls);
void tls_snapshot_free(struct tls_snapshot *snapshot);
