#include "cli/exec/github_jwt.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/client/client.h"
#include "cli/exec/backend.h"
#include "cli/output/output.h"

enum {
    REPLY_MAX_BYTES = 64 * 1024,
    CALL_MS = 30000,
    RETRY_MS = 10000
};

static enum status request_once(struct http_client *http, const struct http_call *call,
                                struct credential *credential, struct error *err)
{
    SCOPED(http_answer) answer = {0};
    enum status status = http_client_call(http, call, &answer, err);
    json_auto_t *reply = doc_parse(buf_span(&answer.body));
    const char *jwt = backend_setting(reply, "value", NULL);

    if (status != ST_OK) {
        return status;
    }
    if (answer.status != 200 || jwt == NULL || !text_is_plain(span_of(jwt))) {
        return error_set(err, http_status_is_transient(answer.status) ? ST_UNAVAILABLE : ST_FAILED,
                         "it answered with HTTP %u and no JWT. Run the job again, or set "
                         "TFLEDGER_TOKEN",
                         answer.status);
    }
    credential->token = mem_strdup(jwt);
    credential->origin = mem_strdup("GitHub Actions");
    return ST_OK;
}

enum status github_jwt_request(const char *audience, const char *ca_file,
                               struct credential *credential, struct error *err)
{
    SCOPED_FREE char *url = mem_strdup(variable_value("ACTIONS_ID_TOKEN_REQUEST_URL"));
    const char *secret = variable_value("ACTIONS_ID_TOKEN_REQUEST_TOKEN");
    SCOPED(strings) headers = {0};

    if (url == NULL || secret == NULL) {
        if (variable_value("GITHUB_ACTIONS") != NULL) {
            output_note("warning: this job cannot request a JWT. Give the workflow the permission "
                        "`id-token: write`, or set TFLEDGER_TOKEN");
        }
        return ST_OK;
    }
    client_path_add_query(&url, "audience", audience);
    strings_printf(&headers, "Authorization: Bearer %s", secret);

    struct http_call call = {.method = "GET",
                             .url = url,
                             .headers = &headers,
                             .reply_limit = REPLY_MAX_BYTES,
                             .timeout_ms = CALL_MS};
    struct http_client *http = http_client_new(&(struct http_client_options){.ca_file = ca_file});
    struct backoff backoff = backoff_start(&system_clock, RETRY_MS);
    enum status status = ST_OK;

    do {
        status = request_once(http, &call, credential, err);
    } while (status == ST_UNAVAILABLE && backoff_pause(&backoff));
    http_client_free(http);
    return status == ST_OK ? ST_OK : error_wrap(err, status, "request a JWT from GitHub Actions");
}
