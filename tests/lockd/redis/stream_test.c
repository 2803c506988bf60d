#include "tests/support/lock_fixture.h"

static struct service *start_tls(struct lock_fixture *fx, const char *const *args)
{
    struct service *redis = lock_fixture_service(fx, "redis");

    service_add_certificate(redis);
    lock_fixture_start_tls(fx, redis, redis, args);
    return redis;
}

static void assert_ping(struct lock_fixture *fx, const char *start, enum status wanted,
                        const char *words)
{
    lock_fixture_connect(fx, "%s:%d", start, service_port(fx->services[0]));
    assert_status(fx, locks_ping(fx->locks, &fx->err), wanted);
    assert_contains(fx->err.message, words);
}

static void certificate_must_be_trusted_and_name_the_host(void **state)
{
    struct lock_fixture *fx = *state;

    start_tls(fx, SERVICE_ARGS("--bind", "127.0.0.1", "127.0.0.2"));
    assert_ping(fx, "rediss://127.0.0.1", ST_OK, "");
    assert_ping(fx, "rediss://127.0.0.2", ST_FAILED, "IP address mismatch");
    /* The resolver takes this for 127.0.0.1, and TLS for a name. */
    assert_ping(fx, "rediss://127.1", ST_FAILED, "ostname mismatch");

    struct service *stranger = lock_fixture_service(fx, "redis");
    service_add_certificate(stranger);
    SCOPED_FREE char *other_ca = mem_printf("%s/certs/ca.crt", service_dir(stranger));
    fx->options.ca_file = other_ca;
    assert_ping(fx, "rediss://localhost", ST_FAILED, "certificate is not trusted");
    fx->options.ca_file = NULL;
    assert_ping(fx, "rediss://localhost", ST_FAILED, "certificate is not trusted");
    assert_ping(fx, "redis://localhost", ST_UNAVAILABLE, "says rediss");
}

static void client_certificate_is_shown_or_asked_for(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *redis = start_tls(fx, SERVICE_ARGS("--tls-auth-clients", "yes"));
    SCOPED_FREE char *cert_file = mem_printf("%s/certs/public.crt", service_dir(redis));
    SCOPED_FREE char *key_file = mem_printf("%s/certs/private.key", service_dir(redis));

    assert_ping(fx, "rediss://localhost", ST_FAILED, "client certificate");
    fx->options.cert_file = cert_file;
    fx->options.key_file = key_file;
    assert_ping(fx, "rediss://localhost", ST_OK, "");
}

/* A second write to a closed connection is what raises SIGPIPE, so the request is large. */
static void large_write_to_a_dead_connection_is_repeated(void **state)
{
    struct lock_fixture *fx = *state;
    struct service *redis = start_tls(fx, NULL);
    const size_t size = 4000000;
    SCOPED_FREE char *info = memset(mem_alloc(size + 1), 'x', size);

    assert_ping(fx, "rediss://localhost", ST_OK, "");
    service_restart(redis);
    assert_status(fx, locks_take(fx->locks, KEY("a", "1"), info, 0, &fx->holder, &fx->err), ST_OK);
    assert_int_equal(strlen(fx->holder.info), size);
}

static void assert_invalid(struct lock_fixture *fx, const char *url, const char *words)
{
    assert_status(fx, locks_redis_open(url, &fx->options, &fx->locks, &fx->err), ST_INVALID);
    assert_contains(fx->err.message, words);
    assert_null(fx->locks);
}

static void useless_certificate_settings_are_refused_at_once(void **state)
{
    struct lock_fixture *fx = *state;

    fx->options.ca_file = "Makefile";
    assert_invalid(fx, "rediss://localhost", "cannot use Makefile");
    assert_invalid(fx, "redis://localhost", "without TLS");
    fx->options.ca_file = NULL;
    fx->options.cert_file = "Makefile";
    assert_invalid(fx, "rediss://localhost", "both it and its key");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOCK_TEST(certificate_must_be_trusted_and_name_the_host),
        LOCK_TEST(client_certificate_is_shown_or_asked_for),
        LOCK_TEST(large_write_to_a_dead_connection_is_repeated),
        LOCK_TEST(useless_certificate_settings_are_refused_at_once),
    };

    service_require("redis");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
