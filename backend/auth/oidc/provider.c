#include "backend/auth/oidc/provider.h"

#include <string.h>

#include "base/file.h"
#include "base/http_client.h"
#include "base/net.h"
#include "base/text.h"
#include "base/wait_limit.h"

#define DISCOVERY_PATH "/.well-known/openid-configuration"

enum {
    DOCUMENT_MAX_BYTES = 1024 * 1024,
    CA_FILE_MAX_BYTES = 16 * 1024 * 1024,
    SILENCE_MS = 5000,
    /* Requests wait for these calls, so a reply that trickles in must end too. */
    CALL_TIMEOUT_MS = 10000,
};

struct provider {
    const struct section *section;
    struct wait_limit signing_in;
    struct http_client *client;
};

static const char *setting_of(const struct provider *provider, const char *key)
{
    return section_value(provider->section, key)->text;
}

bool provider_url_is_safe(const char *url, bool allow_loopback)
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
           (allow_loopback && span_starts_with(span_of(url), "http://") &&
            net_url_is_loopback(url));
}

static enum status check_url(const struct section *section, const char *key, struct error *err)
{
    const struct setting_value *url = section_value(section, key);

    if (url->text != NULL && !provider_url_is_safe(url->text, true)) {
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
        .section = section,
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

static enum status fetch_document(struct provider *provider, const char *url,
                                  const struct strings *headers, struct buf *body,
                                  struct error *err)
{
    const struct http_call call = {"GET", url, .headers = headers,
                                   .reply_limit = DOCUMENT_MAX_BYTES,
                                   .timeout_ms = CALL_TIMEOUT_MS};
    SCOPED(http_answer) answer = {0};

    if (http_client_call(provider->client, &call, &answer, err) != ST_OK) {
        return ST_UNAVAILABLE;
    }
    buf_move(body, &answer.body);
    return answer.status == 200
               ? ST_OK
               : error_set(err, ST_UNAVAILABLE, "the answer has status %u", answer.status);
}

/* Gives the address that the discovery document has under `key`. `url` points into `document`,
 * which the caller frees in any case. ST_ABSENT: it has none. Or ST_UNAVAILABLE. */
static enum status discover_endpoint(struct provider *provider, const char *key, json_t **document,
                                     const char **url, struct error *err)
{
    const char *issuer = setting_of(provider, "url");
    int len = (int)strlen(issuer);
    SCOPED_FREE char *discovery_url =
        mem_printf("%.*s" DISCOVERY_PATH, len - (issuer[len - 1] == '/'), issuer);
    SCOPED(buf) body = {0};

    if (fetch_document(provider, discovery_url, NULL, &body, err) != ST_OK) {
        return error_wrap(err, ST_UNAVAILABLE, "fetch the discovery document");
    }
    *document = doc_parse(buf_span(&body));
    if (!text_equals(doc_text(*document, "issuer", NULL), issuer)) {
        return error_set(err, ST_UNAVAILABLE,
                         "the discovery document does not give `url` as its issuer; they must be "
                         "equal, down to a trailing slash");
    }
    *url = doc_text(*document, key, NULL);
    if (!provider_url_is_safe(*url, span_starts_with(span_of(issuer), "http://"))) {
        return error_set(err, *url == NULL ? ST_ABSENT : ST_UNAVAILABLE,
                         "the discovery document has no https:// %s%s", key,
                         text_equals(key, "jwks_uri") ? "; set jwks_url" : "");
    }
    return ST_OK;
}

enum status provider_fetch_keys(struct provider *provider, json_t **keys, struct error *err)
{
    const char *url = setting_of(provider, "jwks_url");
    json_auto_t *document = NULL;
    SCOPED(buf) body = {0};

    if (url == NULL && discover_endpoint(provider, "jwks_uri", &document, &url, err) != ST_OK) {
        return ST_UNAVAILABLE;
    }
    if (fetch_document(provider, url, NULL, &body, err) != ST_OK ||
        jwks_parse(buf_span(&body), keys, err) != ST_OK) {
        return error_wrap(err, ST_UNAVAILABLE, "fetch the key set");
    }
    return ST_OK;
}

void provider_add_field(struct buf *form, const char *name, const char *value)
{
    buf_printf(form, "&%s=", name);
    text_add_url_encoded(form, span_of(value), "");
}

/* Anybody can start a sign-in, and a slow provider must not tie up all of a node's requests. */
static enum status enter_sign_in_limit(struct provider *provider, struct error *err)
{
    return wait_limit_enter(&provider->signing_in)
               ? ST_OK
               : error_set(err, ST_UNAVAILABLE,
                           "too many sign-ins wait for the provider. Try again");
}

enum status provider_authorize(struct provider *provider, struct span form, struct buf *location,
                               struct error *err)
{
    json_auto_t *document = NULL;
    const char *url = NULL;
    enum status status = enter_sign_in_limit(provider, err);

    if (status == ST_OK) {
        status = discover_endpoint(provider, "authorization_endpoint", &document, &url, err);
        wait_limit_leave(&provider->signing_in);
    }
    if (status == ST_OK) {
        buf_printf(location, "%s%c", url, strchr(url, '?') == NULL ? '?' : '&');
        buf_add(location, form);
        provider_add_field(location, "client_id", setting_of(provider, "client_id"));
        provider_add_field(location, "scope", setting_of(provider, "scopes"));
    }
    return status == ST_OK ? ST_OK : ST_UNAVAILABLE;
}

/* Basic is the standard's default, so the form is used only where nothing else is offered. */
static bool takes_basic(const json_t *document)
{
    const json_t *methods = json_object_get(document, "token_endpoint_auth_methods_supported");

    return methods == NULL || doc_has_text(methods, "client_secret_basic");
}

static void add_client_credentials(const struct provider *provider, const json_t *document,
                                   struct buf *form, struct strings *headers)
{
    const char *secret = setting_of(provider, "client_secret");
    SCOPED(buf) pair = {0};
    SCOPED(buf) basic = {0};

    if (secret == NULL || !takes_basic(document)) {
        provider_add_field(form, "client_id", setting_of(provider, "client_id"));
        if (secret != NULL) {
            provider_add_field(form, "client_secret", secret);
        }
        return;
    }
    text_add_url_encoded(&pair, span_of(setting_of(provider, "client_id")), "");
    buf_add_char(&pair, ':');
    text_add_url_encoded(&pair, span_of(secret), "");
    buf_add_text(&basic, "Basic ");
    text_add_base64(&basic, buf_span(&pair));
    http_headers_add(headers, "Authorization", buf_text(&basic));
}

static enum status post_to_token_endpoint(struct provider *provider, struct span form,
                                          struct http_answer *answer, struct error *err)
{
    json_auto_t *document = NULL;
    SCOPED(strings) headers = {0};
    SCOPED(buf) body = {0};
    struct http_call call = {.method = "POST",
                             .headers = &headers,
                             .reply_limit = DOCUMENT_MAX_BYTES,
                             .timeout_ms = CALL_TIMEOUT_MS};

    if (discover_endpoint(provider, "token_endpoint", &document, &call.url, err) != ST_OK) {
        return ST_UNAVAILABLE;
    }
    buf_add(&body, form);
    add_client_credentials(provider, document, &body, &headers);
    http_headers_add(&headers, "Content-Type", "application/x-www-form-urlencoded");
    call.body = buf_span(&body);
    return http_client_call(provider->client, &call, answer, err);
}

enum status provider_redeem(struct provider *provider, struct span form, json_t **tokens,
                            struct error *err)
{
    SCOPED(http_answer) answer = {0};
    enum status status = enter_sign_in_limit(provider, err);

    if (status == ST_OK) {
        status = post_to_token_endpoint(provider, form, &answer, err);
        wait_limit_leave(&provider->signing_in);
    }
    if (status != ST_OK) {
        return error_wrap(err, ST_UNAVAILABLE, "ask for the ID token");
    }
    json_auto_t *reply = doc_parse(buf_span(&answer.body));
    struct provider_error said = provider_error_of(doc_text(reply, "error", NULL),
                                                   doc_text(reply, "error_description", NULL));
    if (answer.status == 400 || answer.status == 401) {
        return error_refuse(err, CAUSE_UNAUTHENTICATED,
                            "the provider refused the code (%s). Check client_id and client_secret",
                            said.text);
    }
    if (answer.status != 200) {
        return error_set(err, ST_UNAVAILABLE, "the provider answered %u (%s)", answer.status,
                         said.text);
    }
    if (doc_text(reply, "id_token", "")[0] == '\0') {
        return error_set(err, ST_UNAVAILABLE,
                         "the provider sent no ID token. Check that `scopes` has openid");
    }
    *tokens = json_incref(reply);
    return ST_OK;
}

static enum status get_user_info(struct provider *provider, const char *access_token,
                                 struct buf *body, struct error *err)
{
    SCOPED_FREE char *bearer = mem_printf("Bearer %s", access_token);
    SCOPED(strings) headers = {0};
    json_auto_t *document = NULL;
    const char *url = NULL;
    enum status status = discover_endpoint(provider, "userinfo_endpoint", &document, &url, err);

    if (status != ST_OK) {
        return status;
    }
    if (!text_is_plain(span_of(access_token))) {
        return error_set(err, ST_UNAVAILABLE, "the access token has a control character");
    }
    http_headers_add(&headers, "Authorization", bearer);
    return fetch_document(provider, url, &headers, body, err);
}

enum status provider_fetch_user_info(struct provider *provider, const char *access_token,
                                     json_t **claims, struct error *err)
{
    SCOPED(buf) body = {0};
    enum status status = enter_sign_in_limit(provider, err);

    if (status == ST_OK) {
        status = get_user_info(provider, access_token, &body, err);
        wait_limit_leave(&provider->signing_in);
    }
    if (status != ST_OK) {
        return status;
    }
    *claims = doc_parse(buf_span(&body));
    return *claims != NULL
               ? ST_OK
               : error_set(err, ST_UNAVAILABLE,
                           "the answer is no JSON object. Have the provider neither sign "
                           "nor encrypt it");
}

struct provider_error provider_error_of(const char *error, const char *description)
{
    SCOPED(buf) text = {0};
    struct provider_error said;

    text_add_printable(&text, span_of(error != NULL ? error : "no cause given"));
    if (description != NULL) {
        buf_add_text(&text, ": ");
        text_add_printable(&text, span_of(description));
    }
    text_copy(said.text, sizeof(said.text), buf_text(&text));
    return said;
}
