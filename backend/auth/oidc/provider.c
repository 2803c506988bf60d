#include "backend/auth/oidc/provider.h"

#include <string.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/http_client.h"
#include "base/net.h"
#include "base/text.h"

#define DISCOVERY_PATH "/.well-known/openid-configuration"

enum {
    DOCUMENT_MAX_BYTES = 1024 * 1024,
    CA_FILE_MAX_BYTES = 16 * 1024 * 1024,
    SILENCE_MS = 5000,
    DOWNLOAD_MS = 10000,
};

struct provider {
    const char *url;
    const char *jwks_url;
    struct http_client *client;
};

static bool url_is_safe(const char *url, bool loopback_will_do)
{
    const char *host = url == NULL ? NULL : strstr(url, "://");

    if (host == NULL || !text_is_plain(span_of(url)) || strchr(url, ' ') != NULL) {
        return false;
    }
    host += strlen("://");
    size_t host_len = strcspn(host, "/?#");
    if (host_len == 0 || memchr(host, '@', host_len) != NULL) {
        return false;
    }
    return span_starts_with(span_of(url), "https://") ||
           (loopback_will_do && span_starts_with(span_of(url), "http://") &&
            net_url_is_loopback(url));
}

static enum status check_url(const struct section *section, const char *key, struct error *err)
{
    const struct setting_value *url = section_value(section, key);

    if (url->text != NULL && !url_is_safe(url->text, true)) {
        error_format(err, CAUSE_NONE,
                     "must be an https:// URL without a password; http:// is for loopback only");
        return section_blame(section, url, err);
    }
    return ST_OK;
}

enum status provider_new(const struct section *section, struct provider **provider,
                         struct error *err)
{
    const struct setting_value *ca_file = section_value(section, "ca_file");
    SCOPED(buf) authorities = {0};

    if (check_url(section, "url", err) != ST_OK || check_url(section, "jwks_url", err) != ST_OK) {
        return ST_INVALID;
    }
    if (ca_file->text != NULL &&
        file_read(ca_file->text, CA_FILE_MAX_BYTES, &authorities, err) != ST_OK) {
        return section_blame(section, ca_file, err);
    }
    *provider = mem_alloc(sizeof(**provider));
    **provider = (struct provider){
        .url = section_value(section, "url")->text,
        .jwks_url = section_value(section, "jwks_url")->text,
        .client = http_client_new(&(struct http_client_options){.ca_file = ca_file->text,
                                                                .silence_timeout_ms = SILENCE_MS}),
    };
    return ST_OK;
}

void provider_free(struct provider *provider)
{
    if (provider != NULL) {
        http_client_free(provider->client);
        free(provider);
    }
}

struct download {
    struct buf *body;
    int64_t deadline_ms;
    bool cut_off;
};

/* Requests wait for this, so a reply that trickles must end too. */
static bool take_bytes(void *self, struct span bytes)
{
    struct download *download = self;

    buf_add(download->body, bytes);
    download->cut_off = download->body->len > DOCUMENT_MAX_BYTES ||
                        clock_steady_ms(&system_clock) > download->deadline_ms;
    return !download->cut_off;
}

static enum status get(struct provider *provider, const char *url, struct buf *body,
                       struct error *err)
{
    struct download download = {body, clock_steady_ms(&system_clock) + DOWNLOAD_MS, false};
    const struct http_call call = {.method = "GET",
                                   .url = url,
                                   .reply_limit = DOCUMENT_MAX_BYTES,
                                   .sink = take_bytes,
                                   .sink_self = &download};
    SCOPED(http_answer) answer = {0};

    if (http_client_call(provider->client, &call, &answer, err) != ST_OK) {
        return download.cut_off ? error_set(err, ST_UNAVAILABLE, "it is too large, or too slow")
                                : ST_UNAVAILABLE;
    }
    return answer.status == 200
               ? ST_OK
               : error_set(err, ST_UNAVAILABLE, "the answer has status %u", answer.status);
}

enum status provider_discover(struct provider *provider, json_t **document, struct error *err)
{
    int len = (int)strlen(provider->url);
    SCOPED_FREE char *url =
        mem_printf("%.*s" DISCOVERY_PATH, len - (provider->url[len - 1] == '/'), provider->url);
    SCOPED(buf) body = {0};

    if (get(provider, url, &body, err) != ST_OK) {
        return error_wrap(err, ST_UNAVAILABLE, "fetch the discovery document");
    }
    json_auto_t *json = doc_parse(buf_span(&body));
    if (!text_equals(doc_text(json, "issuer", NULL), provider->url)) {
        return error_set(err, ST_UNAVAILABLE,
                         "the discovery document does not give `url` as its issuer; they must be "
                         "equal, down to a trailing slash");
    }
    *document = json_incref(json);
    return ST_OK;
}

enum status provider_fetch_keys(struct provider *provider, struct jwks **jwks, struct error *err)
{
    const char *url = provider->jwks_url;
    json_auto_t *document = NULL;
    SCOPED(buf) body = {0};

    if (url == NULL) {
        if (provider_discover(provider, &document, err) != ST_OK) {
            return ST_UNAVAILABLE;
        }
        url = doc_text(document, "jwks_uri", NULL);
        if (!url_is_safe(url, span_starts_with(span_of(provider->url), "http://"))) {
            return error_set(err, ST_UNAVAILABLE,
                             "the discovery document has no https:// jwks_uri; set jwks_url");
        }
    }
    if (get(provider, url, &body, err) != ST_OK ||
        jwks_parse(buf_span(&body), jwks, err) != ST_OK) {
        return error_wrap(err, ST_UNAVAILABLE, "fetch the key set");
    }
    return ST_OK;
}
