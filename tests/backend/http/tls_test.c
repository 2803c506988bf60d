/* Also runs under ThreadSanitizer. */
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include "tests/support/unit.h"
#include "tests/support/wire.h"

enum {
    DAY_S = 24 * 60 * 60
};

struct pair {
    X509 *cert;
    EVP_PKEY *key;
};

struct order {
    const char *name;
    const struct pair *issuer; /* NULL: itself. */
    bool is_authority;
    const char *purpose;
    long shift_days; /* It is valid from a day before then, to a day after. */
};

static void pair_release(struct pair *pair)
{
    X509_free(pair->cert);
    EVP_PKEY_free(pair->key);
}

static void extend(X509 *cert, int nid, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, nid, value);

    assert_int_equal(X509_add_ext(cert, extension, -1), 1);
    X509_EXTENSION_free(extension);
}

static struct pair issue(struct order order)
{
    struct pair pair = {X509_new(), EVP_EC_gen("P-256")};
    const struct pair *issuer = order.issuer != NULL ? order.issuer : &pair;

    X509_set_version(pair.cert, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(pair.cert), 1);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(pair.cert), "CN", MBSTRING_UTF8,
                               (const unsigned char *)order.name, -1, -1, 0);
    X509_set_issuer_name(pair.cert, X509_get_subject_name(issuer->cert));
    X509_gmtime_adj(X509_getm_notBefore(pair.cert), (order.shift_days - 1) * DAY_S);
    X509_gmtime_adj(X509_getm_notAfter(pair.cert), (order.shift_days + 1) * DAY_S);
    X509_set_pubkey(pair.cert, pair.key);
    extend(pair.cert, NID_basic_constraints, order.is_authority ? "CA:TRUE" : "CA:FALSE");
    extend(pair.cert, NID_subject_alt_name, "DNS:*.example.com,DNS:state.example.com,IP:::1");
    if (order.purpose != NULL) {
        extend(pair.cert, NID_ext_key_usage, order.purpose);
    }
    assert_true(X509_sign(pair.cert, issuer->key, EVP_sha256()) > 0);
    return pair;
}

/* One file serves as the certificate, the key and the clients' authority. */
static void save(const char *path, X509 *cert, X509 *next, EVP_PKEY *key)
{
    BIO *file = BIO_new_file(path, "w");

    PEM_write_bio_X509(file, cert);
    if (next != NULL) {
        PEM_write_bio_X509(file, next);
    }
    PEM_write_bio_PrivateKey(file, key, NULL, NULL, 0, NULL, NULL);
    BIO_free(file);
}

/* Gives the file's path, which lasts until the next call. */
static const char *serve_as(struct front *front, const struct pair *pair, X509 *next)
{
    static char path[PATH_MAX];
    struct error err;

    snprintf(path, sizeof(path), "%s/server.pem", front->site->folder);
    save(path, pair->cert, next, pair->key);
    assert_int_equal(tls_open(&(struct tls_files){path, path, path}, &front->options.tls, &err),
                     ST_OK);
    front_start(front);
    return path;
}

struct offer {
    const struct pair *pair;
    X509 *intermediate;
    int version;
};

static struct wire dial(const struct front *front, struct offer offer)
{
    struct wire wire = wire_open(front);
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());

    SSL_CTX_set_security_level(context, 0);
    SSL_CTX_set_min_proto_version(context, offer.version);
    SSL_CTX_set_max_proto_version(context, offer.version);
    wire.tls = SSL_new(context);
    SSL_CTX_free(context);
    if (offer.pair != NULL) {
        SSL_use_certificate(wire.tls, offer.pair->cert);
        SSL_use_PrivateKey(wire.tls, offer.pair->key);
    }
    if (offer.intermediate != NULL) {
        SSL_add1_chain_cert(wire.tls, offer.intermediate);
    }
    SSL_set_fd(wire.tls, wire.socket);
    SSL_connect(wire.tls);
    return wire;
}

static void assert_shows(const struct front *front, const struct pair *pair)
{
    SCOPED(wire) wire = dial(front, (struct offer){0});

    assert_int_equal(wire_call(&wire, "GET /healthz", ""), 200);
    assert_int_equal(X509_cmp(SSL_get0_peer_certificate(wire.tls), pair->cert), 0);
}

static void it_speaks_tls_12_and_up_and_sends_its_chain(void **state)
{
    SCOPED(pair) root = issue((struct order){"root", .is_authority = true});
    SCOPED(pair) middle = issue((struct order){"middle", &root, .is_authority = true});
    SCOPED(pair) server = issue((struct order){"server", .issuer = &middle});
    serve_as(*state, &server, middle.cert);

    for (int version = TLS1_VERSION; version <= TLS1_3_VERSION; version++) {
        SCOPED(wire) wire = dial(*state, (struct offer){.version = version});

        assert_int_equal(SSL_is_init_finished(wire.tls), version >= TLS1_2_VERSION);
        if (version >= TLS1_2_VERSION) {
            assert_int_equal(wire_call(&wire, "GET /healthz", ""), 200);
            assert_int_equal(sk_X509_num(SSL_get_peer_cert_chain(wire.tls)), 2);
        }
    }
    SCOPED(wire) plain = wire_open(*state);
    assert_int_equal(wire_call(&plain, "GET /healthz", ""), 0);
}

static void a_sessions_cookie_is_secure(void **state)
{
    SCOPED(pair) server = issue((struct order){.name = "server"});
    serve_as(*state, &server, NULL);
    SCOPED(wire) wire = dial(*state, (struct offer){0});

    assert_reply(&wire, wire_call(&wire, "POST /v1/session", "{\"token\":\"" SITE_TOKEN "\"}"), 200,
                 "SameSite=Strict; Secure");
}

static void the_url_for_clients_has_a_name_of_the_certificate(void **state)
{
    struct front *front = *state;
    SCOPED(pair) server = issue((struct order){.name = "server"});
    serve_as(front, &server, NULL);
    SCOPED_FREE char *renamed = tls_url_for_clients(front->options.tls, "https://127.0.0.1:1");
    SCOPED_FREE char *kept = tls_url_for_clients(front->options.tls, "https://[::1]:1");

    assert_string_equal(renamed, "https://state.example.com:1");
    assert_string_equal(kept, "https://[::1]:1");
}

static void a_reload_keeps_connections_and_a_bad_one_changes_nothing(void **state)
{
    struct front *front = *state;
    SCOPED(pair) first = issue((struct order){.name = "first"});
    SCOPED(pair) second = issue((struct order){.name = "second"});
    SCOPED(pair) old = issue((struct order){"old", .shift_days = -2});
    const char *path = serve_as(front, &first, NULL);
    SCOPED(wire) open = dial(front, (struct offer){0});
    struct error err;

    save(path, second.cert, NULL, first.key);
    assert_int_equal(tls_reload(front->options.tls, &err), ST_INVALID);
    assert_contains(err.message, "not the key of");
    save(path, old.cert, NULL, old.key);
    assert_int_equal(tls_reload(front->options.tls, &err), ST_INVALID);
    assert_contains(err.message, "expired");
    assert_shows(front, &first);
    save(path, second.cert, NULL, second.key);
    assert_int_equal(tls_reload(front->options.tls, &err), ST_OK);
    assert_shows(front, &second);
    assert_int_equal(wire_call(&open, "GET /healthz", ""), 200);
}

static void a_required_certificate_is_checked_and_its_flaw_is_named(void **state)
{
    struct front *front = *state;
    SCOPED(pair) root = issue((struct order){"root", .is_authority = true});
    SCOPED(pair) twin = issue((struct order){"root", .is_authority = true});
    SCOPED(pair) middle = issue((struct order){"middle", &root, .is_authority = true});
    SCOPED(pair) lapsed = issue((struct order){"lapsed", &root, true, .shift_days = -2});
    SCOPED(pair) user = issue((struct order){"user", .issuer = &root});
    const struct {
        struct order order;
        X509 *intermediate;
        const char *flaw;
    } cases[] = {
        {{"ci", &root, .purpose = "clientAuth"}, NULL, NULL},
        {{"ci", .issuer = &middle}, middle.cert, NULL},
        {{"ci", .issuer = &middle}, NULL, "issuer"},
        {{"ci", .issuer = &twin}, NULL, "signature failure"},
        {{.name = "ci"}, NULL, "self-signed"},
        {{"ci", .issuer = &user}, user.cert, "invalid CA"},
        {{"ci", &root, .purpose = "serverAuth"}, NULL, "purpose"},
        {{"ci", &root, .shift_days = 2}, NULL, "not yet valid"},
        {{"ci", &root, .shift_days = -2}, NULL, "expired"},
        {{"ci", .issuer = &lapsed}, lapsed.cert, "expired"},
        {{"c\ni", .issuer = &root}, NULL, "common name"},
    };

    front->options.needs_certificate = true;
    const char *path = serve_as(front, &root, NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCOPED(pair) client = issue(cases[i].order);
        SCOPED(wire) wire = dial(front, (struct offer){&client, cases[i].intermediate, 0});

        assert_reply(&wire, wire_call(&wire, "GET /v1/whoami", ""),
                     cases[i].flaw == NULL ? 200 : 401,
                     cases[i].flaw == NULL ? "admin" : cases[i].flaw);
    }
    SCOPED(wire) bare = dial(front, (struct offer){0});
    assert_reply(&bare, wire_call(&bare, "GET /v1/whoami", ""), 401, "none was shown");

    SCOPED(wire) open = dial(front, (struct offer){.pair = &user});
    struct error err;
    assert_int_equal(wire_call(&open, "GET /v1/whoami", ""), 200);
    save(path, twin.cert, NULL, twin.key);
    assert_int_equal(tls_reload(front->options.tls, &err), ST_OK);
    assert_int_equal(wire_call(&open, "GET /v1/whoami", ""), 401);
}

static void last_words_are_encrypted_and_a_stalled_handshake_is_dropped(void **state)
{
    struct front *front = *state;
    SCOPED(pair) server = issue((struct order){.name = "server"});

    front->options.idle_timeout_ms = 2000;
    serve_as(front, &server, NULL);
    SCOPED(wire) stalled = dial(front, (struct offer){0});
    wire_announce(&stalled, "POST /state/app", 9, "");
    SCOPED(wire) oversize = dial(front, (struct offer){.version = TLS1_2_VERSION});
    wire_announce(&oversize, "POST /state/app", 1 << 30, "");
    SCOPED(wire) shaking = wire_open(front);
    wire_send(&shaking, SPAN("\x16\x03\x01\x02"));

    assert_reply(&stalled, wire_read(&stalled), 408, "too_slow");
    assert_reply(&oversize, wire_read(&oversize), 413, "too_large");
    assert_int_equal(wire_read(&shaking), 0);
    assert_null(strstr(buf_text(&shaking.reply), "HTTP"));
}

static void hang_up(void *socket)
{
    shutdown(*(_Atomic int *)socket, SHUT_RDWR);
}

static void a_lock_is_kept_only_for_a_client_that_waits(void **state)
{
    struct front *front = *state;
    SCOPED(pair) server = issue((struct order){.name = "server"});
    _Atomic int socket = -1;

    front->site->faults.interrupt_at = "take";
    front->site->faults.interrupt = hang_up;
    front->site->faults.self = (void *)&socket;
    serve_as(front, &server, NULL);
    SCOPED(wire) gone = dial(front, (struct offer){0});
    socket = gone.socket;
    assert_int_equal(wire_call(&gone, "LOCK /state/app", "{\"ID\":\"gone\"}"), 0);
    front_await(&front->ended, 1);
    SCOPED(wire) next = dial(front, (struct offer){0});
    assert_int_equal(wire_call(&next, "LOCK /state/app", "{\"ID\":\"next\"}"), 200);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        front_test(it_speaks_tls_12_and_up_and_sends_its_chain),
        front_test(a_sessions_cookie_is_secure),
        front_test(the_url_for_clients_has_a_name_of_the_certificate),
        front_test(a_reload_keeps_connections_and_a_bad_one_changes_nothing),
        front_test(a_required_certificate_is_checked_and_its_flaw_is_named),
        front_test(last_words_are_encrypted_and_a_stalled_handshake_is_dropped),
        front_test(a_lock_is_kept_only_for_a_client_that_waits),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
