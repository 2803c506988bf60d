/* The mocks follow the API documentation of HCP Terraform. */
#include "base/http_client.h"
#include "base/text.h"
#include "tests/support/source_probe.h"
#include "tests/support/unit.h"

#define PAGE(rows, next) "{'data':[" rows "],'meta':{'pagination':{'next-page':" next "}}}"
#define WORKSPACE(name, locked, current)                                                           \
    "{'id':'ws-" name "','attributes':{'name':'" name "','locked':" locked "},"                    \
    "'relationships':{'current-state-version':{'data':" current "}}}"
#define VERSION(n, status)                                                                         \
    "{'id':'sv-" n "','attributes':{'serial':" n ",'status':'" status "',"                         \
    "'created-at':'2024-01-0" n "T10:00:00.000Z','hosted-state-download-url':'/download/" n "'},"  \
    "'relationships':{'created-by':{'data':{'id':'user-" n "'}}}}"
#define DATA(object) "{'data':" object "}"

static const struct {
    const char *path;
    const char *page;
    const char *body;
} documents[] = {
    {"organizations/acme/workspaces", "1",
     PAGE(WORKSPACE("app", "false", "{}") "," WORKSPACE("new", "false", "null"), "2")},
    {"organizations/acme/workspaces", "2",
     PAGE(WORKSPACE("app", "false", "{}") "," WORKSPACE("busy", "true",
                                                        "{}") "," WORKSPACE("late", "false", "{}"),
          "null")},
    {"workspaces/ws-app", NULL, DATA(WORKSPACE("app", "false", "{}"))},
    {"workspaces/ws-late", NULL, DATA(WORKSPACE("late", "true", "{}"))},
    {"workspaces/ws-app/current-state-version", NULL, DATA(VERSION("4", "finalized"))},
    {"state-versions", "1", PAGE(VERSION("5", "pending") "," VERSION("4", "finalized"), "2")},
    {"state-versions", "2",
     PAGE(VERSION("3", "discarded") "," VERSION("2", "finalized") "," VERSION(
              "1", "backing_data_soft_deleted"),
          "null")},
    {"state-versions/sv-1", NULL, DATA(VERSION("1", "backing_data_soft_deleted"))},
    {"state-versions/sv-2", NULL, DATA(VERSION("2", "finalized"))},
    {"state-versions/sv-4", NULL, DATA(VERSION("4", "finalized"))},
};

struct service {
    const char *archive;
    unsigned limited; /* This many requests get a 429. */
    bool token_leaked;
};

static void serve_archive(void *self, const struct mock_request *request, struct mock_reply *reply)
{
    struct service *service = self;

    service->token_leaked |= http_headers_find(&request->headers, "Authorization") != NULL;
    buf_add_text(&reply->body, request->path);
}

static bool has_parameter(const struct mock_request *request, const char *name, const char *value)
{
    SCOPED(buf) query = {0};

    text_add_url_decoded(&query, span_of(request->query));
    SCOPED_FREE char *found = mock_parameter(buf_text(&query), name);
    return value == NULL || text_equals(found, value);
}

static void serve_document(const struct mock_request *request, struct mock_reply *reply)
{
    bool filtered = has_parameter(request, "filter[organization][name]", "acme") &&
                    has_parameter(request, "filter[workspace][name]", "app");

    reply->status = 404;
    for (size_t i = 0; i < COUNT_OF(documents); i++) {
        SCOPED_FREE char *path = mem_printf("/api/v2/%s", documents[i].path);

        if (text_equals(request->path, path) &&
            has_parameter(request, "page[number]", documents[i].page) &&
            (filtered || !text_equals(documents[i].path, "state-versions"))) {
            mock_reply_set(reply, 200, documents[i].body);
        }
    }
    for (size_t i = 0; i < reply->body.len; i++) {
        if (reply->body.data[i] == '\'') {
            reply->body.data[i] = '"';
        }
    }
}

static void serve(void *self, const struct mock_request *request, struct mock_reply *reply)
{
    struct service *service = self;

    if (!text_equals(http_headers_find(&request->headers, "Authorization"), "Bearer s3cret")) {
        reply->status = 401;
    } else if (service->limited > 0) {
        service->limited--;
        reply->status = 429;
        http_headers_add(&reply->headers, "X-RateLimit-Reset", "20.5");
    } else if (span_starts_with(span_of(request->path), "/download/")) {
        SCOPED_FREE char *location =
            mem_printf("%s%s?signed=1", service->archive, strrchr(request->path, '/'));

        reply->status = 307;
        http_headers_add(&reply->headers, "Location", location);
    } else {
        serve_document(request, reply);
    }
}

/* Gives HOST:PORT. */
static const char *start(struct probe *probe, struct service *service)
{
    setenv("TFE_TOKEN", "s3cret", 1);
    probe->mocks[1] = mock_http_start(serve_archive, service);
    service->archive = mock_http_url(probe->mocks[1]);
    probe->mocks[0] = mock_http_start(serve, service);
    return mock_http_url(probe->mocks[0]) + strlen("http://");
}

static void brings_every_workspace_and_keeps_the_token_at_home(void **state)
{
    struct probe *probe = *state;
    struct service service = {0};
    const char *told = probe_read(probe, "hcp+http://%s/acme", start(probe, &service));

    assert_contains(told, "app[app]: (gone) /2 /4\nbusy[busy]: left: the workspace is locked");
    assert_contains(told, "\nlate[late]: left: the workspace is locked");
    assert_null(strstr(told, "new["));
    assert_null(strstr(told, "\napp"));
    assert_contains(buf_text(&probe->details), "sv-2 2024-01-02T10:00:00.000Z user-2\n");
    assert_false(service.token_leaked);
}

static void waits_as_long_as_the_rate_limit_says(void **state)
{
    struct probe *probe = *state;
    struct service service = {.limited = 3};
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
    struct service service = {0};
    const char *host = start(probe, &service);

    service.archive = "/download";
    assert_contains(probe_read(probe, "hcp+http://%s/acme", host), "redirects in a circle");
}

static void explains_a_bad_source_or_token(void **state)
{
    struct probe *probe = *state;
    struct service service = {0};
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
