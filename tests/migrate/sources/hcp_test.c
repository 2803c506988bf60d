#include "tests/support/fake_hcp.h"
#include "tests/support/source_probe.h"
#include "tests/support/unit.h"

/* Gives HOST:PORT. */
static const char *start(struct probe *probe, struct fake_hcp *service)
{
    setenv("TFE_TOKEN", "s3cret", 1);
    probe->mocks[1] = mock_http_start(fake_hcp_serve_archive, service);
    service->archive = mock_http_url(probe->mocks[1]);
    probe->mocks[0] = mock_http_start(fake_hcp_serve, service);
    return mock_http_url(probe->mocks[0]) + strlen("http://");
}

static void brings_every_workspace_and_keeps_the_token_at_home(void **state)
{
    struct probe *probe = *state;
    struct fake_hcp service = {0};
    const char *told = probe_read(probe, "hcp+http://%s/acme", start(probe, &service));

    assert_contains(told,
                    "app[app]: (gone) /2 /4\nnew[new]:\nbusy[busy]: left: the workspace is locked");
    assert_contains(told, "\nlate[late]: left: the workspace is locked");
    assert_null(strstr(told, "\napp"));
    assert_contains(buf_text(&probe->details), "sv-2 2024-01-02T10:00:00.000Z user-2\n");
    assert_false(service.token_leaked);
}

static void waits_as_long_as_the_rate_limit_says(void **state)
{
    struct probe *probe = *state;
    struct fake_hcp service = {.limited = 3};
    const char *host = start(probe, &service);
    int64_t before_ms = probe->time.now_ms;

    assert_contains(probe_read(probe, "hcp+http://%s/acme", host), "app[app]: (gone) /2 /4\n");
    assert_in_range(probe->time.now_ms - before_ms, 61500, 62000);
    service.limited = 1000;
    assert_contains(probe_read(probe, "hcp+http://%s/acme", host), "429, its rate limit");
}

static void gives_up_on_redirects_in_a_circle(void **state)
{
    struct probe *probe = *state;
    struct fake_hcp service = {0};
    const char *host = start(probe, &service);

    service.archive = "/download";
    assert_contains(probe_read(probe, "hcp+http://%s/acme", host), "redirects in a circle");
}

static void explains_a_bad_source_or_token(void **state)
{
    struct probe *probe = *state;
    struct fake_hcp service = {0};
    const char *host = start(probe, &service);

    assert_contains(probe_read(probe, "hcp+http://%s/typo", host), "a token may not see");
    assert_contains(probe_read(probe, "hcp+http://%s", host), "hcp://HOST/ORGANIZATION");
    assert_null(strstr(probe_read(probe, "hcp+http://me:s3cret@%s/acme", host), "s3cret"));
    setenv("TFE_TOKEN", "wrong", 1);
    assert_contains(probe_read(probe, "hcp+http://%s/acme", host), "HTTP 401; set TFE_TOKEN");
    unsetenv("TFE_TOKEN");
    assert_contains(probe_read(probe, "hcp+http://%s/acme", host), "there is no token");
}

/* Opening calls nobody, and there is no token to send. */
static void refuses_plain_http_beyond_loopback(void **state)
{
    static const char *const texts[] = {"hcp+http://tfe.invalid/acme",
                                        "hcp+http://127.0.0.1.invalid:8080/acme",
                                        "hcp+http://localhost.invalid/acme"};
    struct probe *probe = *state;

    unsetenv("TFE_TOKEN");
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        SCOPED(source) source = {0};

        assert_int_equal(source_open(&source, texts[i], &probe->options, &probe->err), ST_INVALID);
        assert_contains(probe->err.message, "would send the token unencrypted");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        probe_test(brings_every_workspace_and_keeps_the_token_at_home),
        probe_test(waits_as_long_as_the_rate_limit_says),
        probe_test(gives_up_on_redirects_in_a_circle),
        probe_test(refuses_plain_http_beyond_loopback),
        probe_test(explains_a_bad_source_or_token),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
