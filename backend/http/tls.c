#include "backend/http/tls.h"

#include <gnutls/gnutls.h>
#include <gnutls/x509.h>
#include <pthread.h>
#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/units.h"

enum {
    PEM_MAX_BYTES = 4 * 1024 * 1024,
    HOST_SIZE = 256,
};

struct tls {
    struct tls_files files;
    pthread_mutex_t mutex;
    struct tls_snapshot *newest;
};

struct chain {
    gnutls_x509_crt_t *items;
    unsigned count;
};

static void chain_release(struct chain *chain)
{
    for (unsigned i = 0; i < chain->count; i++) {
        gnutls_x509_crt_deinit(chain->items[i]);
    }
    gnutls_free(chain->items);
}

static gnutls_datum_t datum_of(const struct buf *pem)
{
    return (gnutls_datum_t){(unsigned char *)pem->data, (unsigned)pem->len};
}

static enum status read_pem(const char *path, struct buf *pem, struct error *err)
{
    enum status status = file_read(path, PEM_MAX_BYTES, pem, err);

    if (status == ST_ABSENT) {
        return error_set(err, ST_INVALID, "there is no such file. Check the path");
    }
    if (status == ST_OK && pem->len == 0) {
        return error_set(err, ST_INVALID, "the file is empty. Give one in PEM");
    }
    return status == ST_OK ? text_decode(pem, err) : ST_INVALID;
}

static enum status read_chain(const char *path, struct chain *chain, struct error *err)
{
    SCOPED(buf) pem = {0};
    struct chain read = {0};

    if (read_pem(path, &pem, err) != ST_OK) {
        return ST_INVALID;
    }
    gnutls_datum_t text = datum_of(&pem);
    if (gnutls_x509_crt_list_import2(&read.items, &read.count, &text, GNUTLS_X509_FMT_PEM, 0) < 0) {
        return error_set(err, ST_INVALID,
                         "it holds no certificate, or a damaged one. Give the server's and then "
                         "its chain, in PEM");
    }
    *chain = read;
    int64_t end_ms = (int64_t)gnutls_x509_crt_get_expiration_time(chain->items[0]) * 1000;
    if (end_ms < clock_wall_ms(&system_clock)) {
        return error_set(err, ST_INVALID, "it expired at %s. Renew it", units_time(end_ms).text);
    }
    return ST_OK;
}

static enum status add_key(const char *path, const struct chain *chain,
                           gnutls_certificate_credentials_t credentials, struct error *err)
{
    SCOPED(buf) pem = {0};
    gnutls_x509_privkey_t key = NULL;
    enum status status = read_pem(path, &pem, err);

    if (status != ST_OK) {
        return status;
    }
    gnutls_datum_t text = datum_of(&pem);
    if (gnutls_x509_privkey_init(&key) < 0 ||
        gnutls_x509_privkey_import2(key, &text, GNUTLS_X509_FMT_PEM, NULL, 0) < 0) {
        status = error_set(err, ST_INVALID,
                           "it holds no private key. Give one in PEM, without a passphrase");
    } else if (gnutls_certificate_set_x509_key(credentials, chain->items, (int)chain->count, key) <
               0) {
        status = error_set(err, ST_INVALID,
                           "it is not the key of the first certificate in tls_cert. Give a pair "
                           "that belongs together, with the server's own certificate first");
    }
    gnutls_x509_privkey_deinit(key);
    explicit_bzero(pem.data, pem.len);
    return status;
}

static enum status load_files(const struct tls_files *files, struct tls_snapshot *snapshot,
                              struct error *err)
{
    SCOPED(chain) chain = {0};
    SCOPED(buf) pem = {0};

    if (read_chain(files->cert, &chain, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "tls_cert %s", files->cert);
    }
    if (add_key(files->key, &chain, snapshot->credentials, err) != ST_OK) {
        return error_wrap(err, ST_INVALID, "tls_key %s", files->key);
    }
    if (files->client_ca != NULL &&
        (read_pem(files->client_ca, &pem, err) != ST_OK ||
         authority_parse(buf_span(&pem), &snapshot->authority, err) != ST_OK)) {
        return error_wrap(err, ST_INVALID, "tls_client_ca %s", files->client_ca);
    }
    return ST_OK;
}

enum status tls_reload(struct tls *tls, struct error *err)
{
    struct tls_snapshot *snapshot = mem_alloc(sizeof(*snapshot));

    snapshot->holders = 1;
    gnutls_certificate_allocate_credentials(&snapshot->credentials);
    mem_check(snapshot->credentials);

    enum status status = load_files(&tls->files, snapshot, err);
    if (status == ST_OK) {
        pthread_mutex_lock(&tls->mutex);
        struct tls_snapshot *old = tls->newest;
        snapshot->number = old == NULL ? 1 : old->number + 1;
        tls->newest = snapshot;
        pthread_mutex_unlock(&tls->mutex);
        snapshot = old;
    }
    tls_snapshot_free(snapshot);
    return status;
}

enum status tls_open(const struct tls_files *files, struct tls **opened, struct error *err)
{
    struct tls *tls = mem_alloc(sizeof(*tls));

    tls->files = *files;
    pthread_mutex_init(&tls->mutex, NULL);

    enum status status = tls_reload(tls, err);
    if (status != ST_OK) {
        tls_free(tls);
        return status;
    }
    *opened = tls;
    return ST_OK;
}

void tls_free(struct tls *tls)
{
    if (tls != NULL) {
        tls_snapshot_free(tls->newest);
        pthread_mutex_destroy(&tls->mutex);
        free(tls);
    }
}

struct tls_snapshot *tls_snapshot_take(struct tls *tls)
{
    pthread_mutex_lock(&tls->mutex);
    struct tls_snapshot *snapshot = tls->newest;
    snapshot->holders++;
    pthread_mutex_unlock(&tls->mutex);
    return snapshot;
}

void tls_snapshot_free(struct tls_snapshot *snapshot)
{
    if (snapshot != NULL && --snapshot->holders == 0) {
        gnutls_certificate_free_credentials(snapshot->credentials);
        X509_STORE_free(snapshot->authority);
        free(snapshot);
    }
}

static bool find_host_name(gnutls_x509_crt_t leaf, char host[HOST_SIZE])
{
    for (unsigned i = 0;; i++) {
        size_t size = HOST_SIZE;
        int kind = gnutls_x509_crt_get_subject_alt_name(leaf, i, host, &size, NULL);

        if (kind < 0) {
            return false;
        }
        if (kind == GNUTLS_SAN_DNSNAME && strchr(host, '*') == NULL) {
            return true;
        }
    }
}

char *tls_url_for_clients(struct tls *tls, const char *url)
{
    struct tls_snapshot *snapshot = tls_snapshot_take(tls);
    const char *port = strrchr(url, ':');
    const char *host = url + strlen("https://");
    size_t bracket = host[0] == '[' ? 1 : 0;
    SCOPED_FREE char *bound =
        span_dup((struct span){host + bracket, (size_t)(port - host) - 2 * bracket});
    SCOPED(chain) chain = {0};
    char name[HOST_SIZE];

    gnutls_certificate_get_x509_crt(snapshot->credentials, 0, &chain.items, &chain.count);
    tls_snapshot_free(snapshot);
    if (chain.count > 0 && gnutls_x509_crt_check_hostname(chain.items[0], bound) == 0 &&
        find_host_name(chain.items[0], name)) {
        return mem_printf("https://%s%s", name, port);
    }
    return mem_strdup(url);
}
