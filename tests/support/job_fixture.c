#include "tests/support/job_fixture.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/nofollow.h"
#include "tests/support/scratch.h"
#include "tests/support/unit.h"

/* But for `init`, the client runs the test's script, which comes in the bundle. */
#define CLIENT "#!/bin/sh\n[ \"$1\" = init ] && echo \"$*\" >init-words || . ./script\n"

static void answer_cue(const struct job_fixture *fx, struct mock_reply *reply)
{
    bool is_cued = fx->cue != NULL && strstr(buf_text(&fx->log), fx->cue) != NULL;

    buf_printf(&reply->body, "{\"offset\":%zu,\"cancel\":%s}", fx->log.len,
               is_cued ? "true" : "false");
    reply->status = is_cued ? fx->cue_status : 200;
}

static void take_log(struct job_fixture *fx, const struct mock_request *request,
                     struct mock_reply *reply)
{
    size_t offset = strtoul(request->query + strlen("offset="), NULL, 10);

    buf_add(&fx->log, span_slice(buf_span(&request->body), fx->log.len - offset, SIZE_MAX));
    answer_cue(fx, reply);
}

void job_fixture_serve(void *self, const struct mock_request *request, struct mock_reply *reply)
{
    struct job_fixture *fx = self;

    pthread_mutex_lock(&fx->mutex);
    if (strcmp(request->path, "/v1/agent/jobs/j/bundle") == 0) {
        buf_add(&reply->body, buf_span(&fx->bundle));
    } else if (strcmp(request->path, "/v1/agent/jobs/j/log") == 0) {
        take_log(fx, request, reply);
    } else if (strcmp(request->path, "/v1/agent/jobs/j/begin") == 0) {
        clock_sleep_ms(&system_clock, fx->begin_delay_ms);
        answer_cue(fx, reply);
    } else if (strcmp(request->path, "/v1/agent/jobs/j/finish") == 0) {
        json_decref(fx->report);
        fx->report = doc_parse(buf_span(&request->body));
    } else if (span_starts_with(span_of(request->path), "/v1/agent/jobs/j/files/")) {
        if (strstr(request->path, "redacted") != NULL) {
            buf_add(&fx->redacted, buf_span(&request->body));
        } else if (strstr(request->path, "failure") != NULL) {
            json_decref(fx->failure);
            fx->failure = doc_parse(buf_span(&request->body));
        } else if (strstr(request->path, "json") != NULL) {
            buf_add(&fx->json, buf_span(&request->body));
        }
    } else if (strcmp(request->method, "GET") == 0 &&
               strcmp(request->path, "/state/acme/app") == 0) {
        mock_reply_set(reply, fx->stored_state == NULL ? 404 : 200,
                       fx->stored_state == NULL ? "" : fx->stored_state);
    } else {
        buf_printf(&fx->state, "%s?%s, %s: %s", request->path, request->query,
                   http_headers_find(&request->headers, "Authorization"), buf_text(&request->body));
        fx->context.interrupting = fx->interrupts;
        mock_reply_set(reply, fx->state_status, fx->state_reply);
    }
    if (fx->flaky && fx->requests++ % 2 == 0) {
        mock_reply_set(reply, 502, "Bad gateway");
    }
    pthread_mutex_unlock(&fx->mutex);
}

int job_fixture_setup(void **state)
{
    struct job_fixture *fx = mem_alloc(sizeof(*fx));
    struct error err;

    *state = fx;
    fx->top = scratch_new();
    fx->other_file = "main.tf";
    pthread_mutex_init(&fx->mutex, NULL);
    fx->mock = mock_http_start(job_fixture_serve, fx);
    fx->options = (struct agent_options){"a1",
                                         "agents-token",
                                         .folder = fx->top,
                                         .limits = {1 << 20, 100},
                                         .cancel_grace_ms = 60000,
                                         .log.clock = &system_clock};
    strings_add(&fx->options.urls, span_of(mock_http_url(fx->mock)));
    SCOPED_FREE char *client = mem_printf("%s/client", fx->top);
    fx->context.options = &fx->options;
    fx->context.server = server_client_new(&fx->options, &fx->context.interrupting);
    fx->context.binaries =
        json_pack("[{ss ss ss}]", "name", "tofu", "version", "1.11.5", "path", client);
    fx->order = json_pack("{ss ss ss ss ss ss si}", "id", "j", "run", "run-1", "phase", "apply",
                          "organization", "acme", "workspace", "app", "token", "runs-token",
                          "heartbeat_ms", 50);
    doc_set_text(fx->order, "binary", "tofu");
    doc_set_text(fx->order, "binary_version", "1.11.5");
    assert_int_equal(chdir(fx->top), 0);
    assert_int_equal(nofollow_write(AT_FDCWD, "client", SPAN(CLIENT), &err), ST_OK);
    assert_int_equal(sandbox_init(&fx->context.sandbox, &fx->options, &err), ST_OK);
    doc_set_number(fx->order, "timeout_ms", 600000);
    doc_set_number(fx->order, "max_bundle_bytes", 1 << 20);
    return chmod("client", 0700) + mkdir("plan", 0700) + mkdir("plan/config", 0700);
}

int job_fixture_teardown(void **state)
{
    struct job_fixture *fx = *state;

    server_client_free(fx->context.server);
    mock_http_stop(fx->mock);
    sandbox_release(&fx->context.sandbox);
    agent_options_release(&fx->options);
    json_decref(fx->context.binaries);
    json_decref(fx->order);
    json_decref(fx->report);
    json_decref(fx->failure);
    buf_release(&fx->bundle);
    buf_release(&fx->log);
    buf_release(&fx->state);
    buf_release(&fx->redacted);
    buf_release(&fx->json);
    scratch_free(fx->top);
    free(fx);
    return 0;
}

void job_fixture_run(struct job_fixture *fx, const char *script, const char *outcome,
                     const char *detail)
{
    SCOPED(descriptor) plan = {open("plan", O_RDONLY | O_CLOEXEC)};
    bool is_apply = strcmp(doc_text(fx->order, "phase", ""), "apply") == 0;
    struct bundle_packing packing = {{1 << 20, 100}, .packed_max_bytes = 1 << 20};
    struct error err;

    assert_int_equal(nofollow_write(plan.fd, fx->other_file, SPAN(""), &err), ST_OK);
    assert_int_equal(
        nofollow_write(plan.fd, is_apply ? "config/script" : "script", span_of(script), &err),
        ST_OK);
    assert_int_equal(bundle_pack(plan.fd, &packing, &fx->bundle, &err), ST_OK);
    job_run(&fx->context, fx->order);
    mock_http_stop(fx->mock);
    fx->mock = NULL;
    assert_contains(doc_text(fx->report, "detail", ""), detail);
    assert_string_equal(doc_text(fx->report, "outcome", ""), outcome);
}
