#include "migrate/remote.h"

#include <strings.h>

#include "base/net.h"
#include "base/text.h"
#include "migrate/disk.h"

enum {
    SILENCE_TIMEOUT_MS = 60000,
    REDIRECTS_MAX = 5,
    RATE_LIMITS_MAX = 30,
    RATE_PAUSE_USUAL_MS = 1000,
    RATE_PAUSE_MAX_S = 120,
};

/* `text` may be NULL. */
static bool parse_without_user(struct net_url *url, const char *text)
{
    return text != NULL && net_url_parse(url, text) && !url->has_user;
}

static bool same_service(const struct net_url *a, const struct net_url *b)
{
    return text_equals(a->scheme, b->scheme) && strcasecmp(a->host, b->host) == 0 &&
           text_equals(a->port, b->port);
}

enum status remote_url_shown(const char *url, char **shown, struct error *err)
{
    SCOPED(net_url) parsed = {0};

    if (!parse_without_user(&parsed, url)) {
        return error_set(err, ST_INVALID,
                         "it must be an http:// or https:// address without a user or a password");
    }
    *shown = mem_strdup(parsed.location);
    return ST_OK;
}

void remote_init(struct remote *remote, const struct source_options *options, char *authorization,
                 const char *login_advice)
{
    const char *ca_file = getenv("SSL_CERT_FILE");

    remote->options = *options;
    remote->authorization = authorization;
    remote->login_advice = login_advice;
    remote->http = http_client_new(&(struct http_client_options){
        .ca_file = span_of(ca_file).len > 0 ? ca_file : NULL,
        .silence_timeout_ms = SILENCE_TIMEOUT_MS,
    });
}

void remote_release(struct remote *remote)
{
    http_client_free(remote->http);
    free(remote->authorization);
    *remote = (struct remote){0};
}

bool remote_would_leak(const struct remote *remote, const char *home, const char *url)
{
    SCOPED(net_url) from = {0};
    SCOPED(net_url) to = {0};

    return remote->authorization != NULL &&
           !(parse_without_user(&from, home) && parse_without_user(&to, url) &&
             same_service(&from, &to));
}

/* Both headers give seconds; HCP's has a fraction. */
static int64_t rate_pause_ms(const struct http_answer *answer)
{
    const char *reset = http_answer_header(answer, "X-RateLimit-Reset");
    const char *text = reset != NULL ? reset : http_answer_header(answer, "Retry-After");
    double seconds = text != NULL ? strtod(text, NULL) : 0;

    if (seconds > RATE_PAUSE_MAX_S) {
        return RATE_PAUSE_MAX_S * 1000;
    }
    return seconds > 0 ? (int64_t)(seconds * 1000) + 1 : RATE_PAUSE_USUAL_MS;
}

static enum status send_with_retries(struct remote *remote, const struct source_options *options,
                                     struct http_call call, bool trusted,
                                     struct http_answer *answer, struct error *err)
{
    SCOPED(strings) headers = {0};
    struct backoff backoff = source_backoff(options);

    http_headers_add(&headers, "Authorization", trusted ? remote->authorization : NULL);
    http_headers_add(&headers, "Content-Type", call.body.len > 0 ? "application/json" : NULL);
    call.headers = &headers;
    call.reply_limit = MIGRATE_VERSION_MAX_BYTES;
    for (int limited = 0;;) {
        http_answer_release(answer);
        enum status status = http_client_call(remote->http, &call, answer, err);
        unsigned code = status == ST_OK ? answer->status : 0;

        if (code == 429 || (code >= 500 && code != 501)) {
            status = error_set(err, ST_UNAVAILABLE, "the source keeps answering HTTP %u%s", code,
                               code == 429 ? ", its rate limit" : "");
        }
        if (code == 429 && limited++ < RATE_LIMITS_MAX && !source_is_stopped(options)) {
            clock_sleep_unless(options->clock, rate_pause_ms(answer), options->stop);
            backoff = source_backoff(options);
        } else if (code == 429 || !source_waits_out(options, status, &backoff)) {
            if (status == ST_UNAVAILABLE) {
                error_append(err, "; run this again later");
            }
            return status;
        }
    }
}

enum status remote_send(struct remote *remote, struct http_call call, bool is_cleanup,
                        struct http_answer *answer, struct error *err)
{
    struct source_options options = remote->options;

    options.stop = is_cleanup ? NULL : options.stop;
    return send_with_retries(remote, &options, call, true, answer, err);
}

enum status remote_refusal(const struct remote *remote, unsigned http_status, struct error *err)
{
    return error_set(err, ST_FAILED, "the source answered HTTP %u; %s", http_status,
                     http_status == 401 || http_status == 403 ? remote->login_advice
                                                              : "check the address");
}

enum status remote_get(struct remote *remote, const char *home, const char *target,
                       struct buf *body, struct error *err)
{
    SCOPED(net_url) start = {0};
    SCOPED(http_answer) answer = {0};
    SCOPED_FREE char *url = mem_strdup(home);
    bool usable = parse_without_user(&start, home);

    for (int hops = 0; hops == 0 || answer.status / 100 == 3; hops++) {
        SCOPED_FREE char *before = url;
        SCOPED(net_url) at = {0};

        url = net_url_resolve(before, hops == 0 ? target : http_answer_header(&answer, "Location"));
        if (!usable || hops > REDIRECTS_MAX || !parse_without_user(&at, url) ||
            (text_equals(start.scheme, "https") && text_equals(at.scheme, "http"))) {
            return error_set(err, ST_FAILED,
                             "the source redirects in a circle, from https to http, or to an "
                             "address that is not usable; check any proxy in front of it");
        }
        struct http_call call = {.method = "GET", .url = url};
        enum status status = send_with_retries(remote, &remote->options, call,
                                               same_service(&start, &at), &answer, err);
        if (status != ST_OK) {
            return status;
        }
    }
    if (answer.status == 204 || answer.status == 404 || answer.status == 410) {
        return error_set(err, ST_ABSENT, "the source does not have it (HTTP %u)", answer.status);
    }
    if (answer.status != 200) {
        return remote_refusal(remote, answer.status, err);
    }
    buf_move(body, &answer.body);
    return ST_OK;
}
