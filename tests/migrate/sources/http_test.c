/* The mock follows the http backend's protocol, and GitLab's API documentation. */
#include "backend/auth/tokens.h"
#include "base/doc.h"
#include "base/http_client.h"
#include "base/text.h"
#include "tests/support/source_probe.h"
#include "tests/support/unit.h"

#define GITLAB "/api/v4/projects/7/terraform/state/prod"
#define CURRENT "{\"version\":4,\"serial\":5}"

struct backend {
    struct probe *probe;
    struct buf calls; /* All but those for older serials, which come from several threads. */
    char holder[64];
    const char *query; /* If set, a request without it finds nothing. */
    bool absent;
    bool hides_holder;
    bool interrupts;       /* While it is locked, the user interrupts and reads fail. */
    unsigned lock_replies; /* This many are lost. */
    unsigned unlock_fails; /* This many times. */
    unsigned lock_status;
};

static void backend_release(struct backend *backend)
{
    buf_release(&backend->calls);
}

static void lock(struct backend *backend, const json_t *body, struct mock_reply *reply)
{
    if (backend->lock_status != 0 || json_object_size(body) != 7) {
        reply->status = backend->lock_status != 0 ? backend->lock_status : 400;
    } else if (backend->holder[0] != '\0') {
        reply->status = 409;
        if (!backend->hides_holder) {
            buf_printf(&reply->body, "{\"ID\":\"%s\",\"Who\":\"ci\"}", backend->holder);
        }
    } else {
        text_copy(backend->holder, sizeof(backend->holder), doc_text(body, "ID", ""));
    }
    if (backend->lock_replies > 0) {
        backend->lock_replies--;
        reply->status = 502;
    }
}

static void serve(void *self, const struct mock_request *request, struct mock_reply *reply)
{
    struct backend *backend = self;
    json_auto_t *body = doc_parse(buf_span(&request->body));
    const char *serial = strstr(request->path, "/versions/");

    if (!text_equals(http_headers_find(&request->headers, "Authorization"), "Basic bWU6czNjcmV0")) {
        reply->status = 401;
        return;
    }
    if (strstr(request->path, "//") != NULL ||
        (backend->query != NULL && !text_equals(request->query, backend->query))) {
        reply->status = 404;
        return;
    }
    if (serial != NULL) {
        reply->status = strchr("013", serial[strlen("/versions/")]) != NULL ? 200 : 404;
        buf_add_text(&reply->body, serial + 1);
        return;
    }
    buf_printf(&backend->calls, "%s %s;", request->method, strrchr(request->path, '/'));
    if (text_equals(request->method, "GET")) {
        backend->probe->stop = backend->interrupts && backend->holder[0] != '\0';
        mock_reply_set(reply, backend->absent ? 404 : backend->probe->stop ? 503 : 200, CURRENT);
    } else if (strstr("LOCK POST", request->method) != NULL) {
        lock(backend, body, reply);
    } else if (backend->unlock_fails > 0) {
        backend->unlock_fails--;
        reply->status = 503;
    } else if (text_equals(doc_text(body, "ID", ""), backend->holder)) {
        backend->holder[0] = '\0';
    }
}

static const char *start(struct backend *backend)
{
    setenv("TF_HTTP_USERNAME", "me", 1);
    setenv("TF_HTTP_PASSWORD", "s3cret", 1);
    backend->probe->mocks[0] = mock_http_start(serve, backend);
    return mock_http_url(backend->probe->mocks[0]);
}

static void reads_under_the_lock_and_keeps_the_query_private(void **state)
{
    SCOPED(backend) backend = {.probe = *state};

    assert_string_equal(probe_read(*state, "%s/my%%20app?key=s3cret", start(&backend)),
                        "my app: " CURRENT "\n");
    assert_string_equal(buf_text(&backend.calls),
                        "GET /my%20app;LOCK /my%20app;GET /my%20app;UNLOCK /my%20app;");
    assert_string_equal(backend.holder, "");
    assert_null(strstr(buf_text(&backend.probe->details), "s3cret"));
}

static void brings_gitlabs_older_serials_with_their_gaps(void **state)
{
    SCOPED(backend) backend = {.probe = *state};

    assert_string_equal(probe_read(*state, "%s" GITLAB, start(&backend)),
                        "prod: versions/0 versions/1 versions/3 " CURRENT "\n");
    assert_string_equal(buf_text(&backend.calls), "GET /prod;POST /lock;GET /prod;DELETE /lock;");
}

static void a_query_or_a_final_slash_loses_none_of_gitlabs_serials(void **state)
{
    static const char all[] = "prod: versions/0 versions/1 versions/3 " CURRENT "\n";
    SCOPED(backend) backend = {.probe = *state};
    const char *url = start(&backend);

    for (int locks = 0; locks < 2; locks++) {
        backend.probe->options.no_lock = !locks;
        backend.query = "key=s3cret";
        assert_string_equal(probe_read(*state, "%s" GITLAB "?key=s3cret", url), all);
        assert_null(strstr(buf_text(&backend.probe->details), "s3cret"));
        backend.query = NULL;
        assert_string_equal(probe_read(*state, "%s" GITLAB "/", url), all);
    }
}

static void leaves_anothers_lock_and_knows_its_own(void **state)
{
    SCOPED(backend) backend = {.probe = *state, .holder = "theirs"};
    const char *url = start(&backend);

    assert_contains(probe_read(*state, "%s/app", url), "left: it is locked by ci, with the ID th");
    assert_null(strstr(buf_text(&backend.calls), "UNLOCK"));

    backend.holder[0] = '\0';
    backend.lock_replies = 1;
    assert_string_equal(probe_read(*state, "%s/app", url), "app: " CURRENT "\n");
    assert_string_equal(backend.holder, "");

    backend.lock_replies = 100000;
    assert_contains(probe_read(*state, "%s/app", url), "failed: the source keeps answering HTTP");
    assert_string_equal(backend.holder, "");
}

static void names_its_own_lock_if_the_backend_does_not(void **state)
{
    SCOPED(backend) backend = {.probe = *state, .hides_holder = true, .lock_replies = 1};
    const char *told = probe_read(*state, "%s/app", start(&backend));
    SCOPED_FREE char *advice = mem_printf("force-unlock %s\n", backend.holder);

    assert_contains(told, advice);
    assert_null(strstr(buf_text(&backend.calls), "UNLOCK"));
}

static void unlocks_after_an_interrupt_or_says_how(void **state)
{
    SCOPED(backend) backend = {.probe = *state, .interrupts = true, .unlock_fails = 2};
    const char *url = start(&backend);

    assert_contains(probe_read(*state, "%s/app", url), "failed:");
    assert_contains(buf_text(&backend.calls), ";LOCK /app;GET /app;UNLOCK /app;");
    assert_string_equal(backend.holder, "");

    backend.unlock_fails = 100000;
    const char *told = probe_read(*state, "%s/app", url);
    SCOPED_FREE char *advice = mem_printf("force-unlock %s\n", backend.holder);
    assert_contains(told, advice);
}

static void takes_the_backend_blocks_lock_settings(void **state)
{
    SCOPED(backend) backend = {.probe = *state, .lock_status = 405};
    struct source_options *options = &backend.probe->options;
    const char *url = start(&backend);
    SCOPED_FREE char *address = mem_printf("%s/guard", url);

    assert_contains(probe_read(*state, "%s/app", url), "or --no-lock");
    options->no_lock = true;
    assert_string_equal(probe_read(*state, "%s/app", url), "app: " CURRENT "\n");

    options->no_lock = false;
    options->unlock_method = "DELETE";
    backend.lock_status = 0;
    buf_release(&backend.calls);
    assert_contains(probe_read(*state, "%s/app", url), "DELETE to the state's own address");
    options->lock_method = "POST";
    options->lock_address = address;
    assert_string_equal(probe_read(*state, "%s/app", url), "app: " CURRENT "\n");
    assert_string_equal(buf_text(&backend.calls), "GET /app;POST /guard;GET /app;DELETE /guard;");
}

static void explains_bad_addresses_and_credentials(void **state)
{
    SCOPED(backend) backend = {.probe = *state, .absent = true};
    const char *url = start(&backend);

    assert_contains(probe_read(*state, "%s" GITLAB, url), "there is no state at this address");
    assert_string_equal(buf_text(&backend.calls), "GET /prod;");

    const char *told = probe_read(*state, "http://me:s3cret@%s/app", url + strlen("http://"));
    assert_contains(told, "credentials go in TF_HTTP_USERNAME");
    assert_null(strstr(told, "s3cret"));

    setenv("TF_HTTP_PASSWORD", "wrong", 1);
    assert_contains(probe_read(*state, "%s/app", url), "HTTP 401; set TF_HTTP_USERNAME");
}

static void a_tfledger_token_is_not_sent(void **state)
{
    SCOPED(backend) backend = {.probe = *state};
    const char *url = start(&backend);
    SCOPED(buf) token = {0};

    backend.probe->options.own_token = "s3cret";
    assert_contains(probe_read(*state, "%s/app", url), "TF_HTTP_PASSWORD holds a tfledger token");
    assert_string_equal(buf_text(&backend.calls), "");

    backend.probe->options.own_token = "another";
    assert_string_equal(probe_read(*state, "%s/app", url), "app: " CURRENT "\n");

    tokens_add_secret(&token);
    setenv("TF_HTTP_PASSWORD", buf_text(&token), 1);
    const char *told = probe_read(*state, "%s/app", url);
    assert_contains(told, "TF_HTTP_PASSWORD holds a tfledger token");
    assert_null(strstr(told, buf_text(&token)));
}

static void credentials_go_to_no_other_services_lock(void **state)
{
    SCOPED(backend) backend = {.probe = *state};
    struct source_options *options = &backend.probe->options;
    const char *url = start(&backend);

    backend.probe->mocks[1] = mock_http_start(serve, &backend);
    options->lock_address = mock_http_url(backend.probe->mocks[1]);
    assert_contains(probe_read(*state, "%s/app", url), "--lock-address has another scheme, host");

    options->unlock_address = options->lock_address;
    options->lock_address = url;
    assert_contains(probe_read(*state, "%s/app", url), "--unlock-address has another");
    assert_contains(probe_read(*state, "https%s/app", url + strlen("http")),
                    "--lock-address has another");
    assert_string_equal(buf_text(&backend.calls), "");

    unsetenv("TF_HTTP_USERNAME");
    unsetenv("TF_HTTP_PASSWORD");
    assert_contains(probe_read(*state, "%s/app", url), "HTTP 401");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        probe_test(reads_under_the_lock_and_keeps_the_query_private),
        probe_test(brings_gitlabs_older_serials_with_their_gaps),
        probe_test(a_query_or_a_final_slash_loses_none_of_gitlabs_serials),
        probe_test(leaves_anothers_lock_and_knows_its_own),
        probe_test(names_its_own_lock_if_the_backend_does_not),
        probe_test(unlocks_after_an_interrupt_or_says_how),
        probe_test(takes_the_backend_blocks_lock_settings),
        probe_test(explains_bad_addresses_and_credentials),
        probe_test(a_tfledger_token_is_not_sent),
        probe_test(credentials_go_to_no_other_services_lock),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
