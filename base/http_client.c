#include "base/http_client.h"

#include <curl/curl.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/gunzip.h"
#include "base/net.h"
#include "base/units.h"

enum {
    IDLE_HANDLES_MAX = 256,
    HEADERS_MAX = 256,
    CONNECT_TIMEOUT_MS = 5000,
    /* A Content-Length is only a claim, so no more than this is allocated in advance. */
    PRESIZE_MAX_BYTES = 64 << 20,
};

struct http_client {
    struct http_client_options options;

    /* A handle owns its connections. The last one used is taken first, as the likeliest alive. */
    pthread_mutex_t mutex;
    CURL *idle[IDLE_HANDLES_MAX];
    size_t idle_count;
};

struct transfer {
    const struct http_client *client;
    const struct http_call *call;
    CURL *handle;
    struct http_answer answer;
    curl_off_t moved_bytes;
    int64_t moved_at_ms;
    struct gunzip gunzip; /* Zeroed unless is_gzip. */
    bool is_damaged;
    bool too_large;
    bool abandoned;
    enum status budget_status; /* With `budget_error`. */
    struct error budget_error;
    char detail[CURL_ERROR_SIZE];
};

void http_answer_release(struct http_answer *answer)
{
    strings_release(&answer->headers);
    buf_release(&answer->body);
    answer->status = 0;
}

void http_headers_add(struct strings *headers, const char *name, const char *value)
{
    if (value != NULL) {
        strings_printf(headers, "%s: %s", name, value);
    }
}

const char *http_headers_find(const struct strings *headers, const char *name)
{
    size_t len = strlen(name);

    for (size_t i = 0; headers != NULL && i < headers->count; i++) {
        const char *line = headers->items[i];

        if (strncasecmp(line, name, len) == 0 && line[len] == ':') {
            return line + len + 1 + strspn(line + len + 1, " \t");
        }
    }
    return NULL;
}

const char *http_answer_header(const struct http_answer *answer, const char *name)
{
    return http_headers_find(&answer->headers, name);
}

bool http_status_is_transient(unsigned status)
{
    return status >= 500 || status == 408 || status == 429;
}

static void start_curl(void)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        abort();
    }
}

struct http_client *http_client_new(const struct http_client_options *options)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct http_client *client = mem_alloc(sizeof(*client));

    pthread_once(&once, start_curl);
    client->options = *options;
    if (options->connect_timeout_ms <= 0) {
        client->options.connect_timeout_ms = CONNECT_TIMEOUT_MS;
    }
    pthread_mutex_init(&client->mutex, NULL);
    return client;
}

void http_client_free(struct http_client *client)
{
    if (client == NULL) {
        return;
    }
    for (size_t i = 0; i < client->idle_count; i++) {
        curl_easy_cleanup(client->idle[i]);
    }
    pthread_mutex_destroy(&client->mutex);
    free(client);
}

static CURL *take_handle(struct http_client *client)
{
    pthread_mutex_lock(&client->mutex);
    CURL *handle = client->idle_count > 0 ? client->idle[--client->idle_count] : NULL;
    pthread_mutex_unlock(&client->mutex);
    return handle != NULL ? handle : mem_check(curl_easy_init());
}

static void return_handle(struct http_client *client, CURL *handle)
{
    curl_easy_reset(handle);
    pthread_mutex_lock(&client->mutex);
    bool kept = client->idle_count < IDLE_HANDLES_MAX;
    if (kept) {
        client->idle[client->idle_count++] = handle;
    }
    pthread_mutex_unlock(&client->mutex);
    if (!kept) {
        curl_easy_cleanup(handle);
    }
}

static unsigned status_of(CURL *handle)
{
    long status = 0;

    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
    return (unsigned)status;
}

static size_t on_header(const char *data, size_t size, size_t count, void *self)
{
    struct transfer *transfer = self;
    struct strings *headers = &transfer->answer.headers;
    struct span line = {data, size * count};

    while (line.len > 0 && strchr(" \t\r\n", data[line.len - 1]) != NULL) {
        line.len--;
    }
    if (span_starts_with(line, "HTTP/")) {
        strings_release(headers); /* Those of a proxy, or of an interim reply. */
    } else if (line.len > 0) {
        strings_add(headers, line);
    }
    transfer->too_large = headers->count > HEADERS_MAX;
    return transfer->too_large ? 0 : size * count;
}

static bool take_plain_bytes(struct transfer *transfer, struct span bytes)
{
    const struct http_call *call = transfer->call;
    struct buf *body = &transfer->answer.body;
    curl_off_t announced = 0;

    if (call->sink != NULL && status_of(transfer->handle) / 100 == 2) {
        return call->sink(call->sink_self, bytes);
    }
    if (call->reply_limit > 0 && bytes.len > call->reply_limit - body->len) {
        transfer->too_large = true;
        return false;
    }
    if (body->data == NULL) {
        curl_easy_getinfo(transfer->handle, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    }
    announced = announced < PRESIZE_MAX_BYTES ? announced : PRESIZE_MAX_BYTES;
    transfer->budget_status =
        budget_grow(body, announced > 0 ? (size_t)announced : bytes.len, &transfer->budget_error);
    if (transfer->budget_status != ST_OK) {
        return false;
    }
    buf_add(body, bytes);
    return true;
}

static bool is_gzip(const struct transfer *transfer)
{
    const char *coding = http_answer_header(&transfer->answer, "Content-Encoding");

    return transfer->client->options.accepts_gzip && coding != NULL &&
           strcasecmp(coding, "gzip") == 0;
}

/* curl could unpack them too, but does not notice when the gzip stream lacks its end. */
static bool take_gzip_bytes(struct transfer *transfer, struct span bytes)
{
    struct span plain = {0};

    if (transfer->gunzip.output == NULL) {
        gunzip_init(&transfer->gunzip);
    }
    transfer->gunzip.input = bytes;
    do {
        transfer->is_damaged = !gunzip_next(&transfer->gunzip, &plain);
        if (transfer->is_damaged || (plain.len > 0 && !take_plain_bytes(transfer, plain))) {
            return false;
        }
    } while (plain.len > 0);
    return true;
}

static size_t on_body(const char *data, size_t size, size_t count, void *self)
{
    struct span bytes = {data, size * count};
    bool taken = is_gzip(self) ? take_gzip_bytes(self, bytes) : take_plain_bytes(self, bytes);

    return taken ? bytes.len : 0;
}

/* curl's own low-speed limit averages over several seconds, and so fires late. */
static int on_progress(void *self, curl_off_t to_receive, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent)
{
    struct transfer *transfer = self;
    const struct http_call *call = transfer->call;
    int64_t timeout_ms = transfer->client->options.silence_timeout_ms;
    int64_t now_ms = clock_steady_ms(&system_clock);

    (void)to_receive;
    (void)to_send;
    if (received + sent != transfer->moved_bytes) {
        transfer->moved_bytes = received + sent;
        transfer->moved_at_ms = now_ms;
    }
    transfer->abandoned = call->is_awaited != NULL && !call->is_awaited(call->awaited_self);
    return transfer->abandoned || (timeout_ms > 0 && now_ms - transfer->moved_at_ms > timeout_ms);
}

static void set_connection(CURL *handle, const struct http_client *client,
                           const struct http_call *call)
{
    curl_easy_setopt(handle, CURLOPT_URL, call->url);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_FRESH_CONNECT, (long)call->is_sent_once);
    curl_easy_setopt(handle, CURLOPT_FORBID_REUSE, (long)call->is_sent_once);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)client->options.connect_timeout_ms);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)call->timeout_ms);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "tfledger/" TFLEDGER_VERSION);
    if (client->options.no_proxy || net_url_is_loopback(call->url)) {
        curl_easy_setopt(handle, CURLOPT_PROXY, "");
    }
    if (client->options.ca_file != NULL) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, client->options.ca_file);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(handle, CURLOPT_SSLCERT, client->options.cert_file);
    curl_easy_setopt(handle, CURLOPT_SSLKEY, client->options.key_file);
}

static void set_method(CURL *handle, const struct http_call *call)
{
    if (strcmp(call->method, "HEAD") == 0) {
        curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    } else if (strcmp(call->method, "GET") != 0) {
        /* Unlike a read callback, this lets curl send again when a kept connection has died. */
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.len);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, call->body.len > 0 ? call->body.data : "");
        curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, call->method);
    }
}

static void set_callbacks(struct transfer *transfer)
{
    CURL *handle = transfer->handle;

    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(handle, CURLOPT_HEADERDATA, transfer);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, transfer);
    if (transfer->client->options.silence_timeout_ms > 0 || transfer->call->is_awaited != NULL) {
        transfer->moved_at_ms = clock_steady_ms(&system_clock);
        curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
        curl_easy_setopt(handle, CURLOPT_XFERINFODATA, transfer);
        curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    }
}

static struct curl_slist *header_list(const struct strings *headers)
{
    /* A name without a value stops curl from adding that header by itself. */
    struct curl_slist *list = mem_check(curl_slist_append(NULL, "Expect:"));

    if (http_headers_find(headers, "Content-Type") == NULL) {
        list = mem_check(curl_slist_append(list, "Content-Type:"));
    }
    for (size_t i = 0; headers != NULL && i < headers->count; i++) {
        list = mem_check(curl_slist_append(list, headers->items[i]));
    }
    return list;
}

static enum status check_headers(const struct strings *headers, struct error *err)
{
    for (size_t i = 0; headers != NULL && i < headers->count; i++) {
        const char *line = headers->items[i];

        if (strpbrk(line, "\r\n") != NULL) {
            return error_set(err, ST_FAILED, "the value for %.*s holds a line break; remove it",
                             (int)strcspn(line, ":\r\n"), line);
        }
    }
    return ST_OK;
}

/* curl's detailed text can quote a URL or a proxy's password, so only that on TLS is passed on. */
static enum status explain_failure(const struct transfer *transfer, CURLcode code,
                                   struct error *err)
{
    long os_error = 0;

    if (transfer->budget_status != ST_OK) {
        *err = transfer->budget_error;
        return transfer->budget_status;
    }
    if (transfer->is_damaged) {
        return error_set(err, ST_UNAVAILABLE, "the reply was damaged on its way");
    }
    switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
        if (transfer->abandoned) {
            return error_set(err, ST_UNAVAILABLE, "no answer in time");
        }
        return error_set(err, ST_UNAVAILABLE, "no answer for %s",
                         units_duration(transfer->client->options.silence_timeout_ms).text);
    case CURLE_OPERATION_TIMEDOUT:
        return error_set(err, ST_UNAVAILABLE, "no answer in time");
    case CURLE_WRITE_ERROR:
        return error_set(err, ST_FAILED, "%s",
                         transfer->too_large ? "the reply is too large"
                                             : "the reply could not be passed on");
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_set(err, ST_FAILED,
                         "its certificate is not trusted (%s); check the host name, or name the "
                         "file of the authority that signed it",
                         transfer->detail);
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_CERTPROBLEM:
        return error_set(err, ST_FAILED, "%s; check that the file is readable PEM",
                         transfer->detail);
    case CURLE_SSL_CONNECT_ERROR:
        return error_set(err, ST_UNAVAILABLE, "no TLS connection (%s); check that it speaks https",
                         transfer->detail);
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
        return error_set(err, ST_FAILED, "not an HTTP server's address; check the URL");
    case CURLE_PARTIAL_FILE:
        return error_set(err, ST_UNAVAILABLE, "the reply was cut short");
    case CURLE_COULDNT_CONNECT:
        curl_easy_getinfo(transfer->handle, CURLINFO_OS_ERRNO, &os_error);
        return error_set(err, ST_UNAVAILABLE, "cannot connect (%s)",
                         os_error != 0 ? strerror((int)os_error) : "no route");
    default:
        return error_set(err, ST_UNAVAILABLE, "%s", curl_easy_strerror(code));
    }
}

enum status http_client_call(struct http_client *client, const struct http_call *call,
                             struct http_answer *answer, struct error *err)
{
    enum status status = check_headers(call->headers, err);

    if (status != ST_OK) {
        return status;
    }
    struct transfer transfer = {.client = client, .call = call, .handle = take_handle(client)};
    struct curl_slist *headers = header_list(call->headers);

    if (client->options.accepts_gzip) {
        headers = mem_check(curl_slist_append(headers, "Accept-Encoding: gzip"));
    }
    set_connection(transfer.handle, client, call);
    set_method(transfer.handle, call);
    set_callbacks(&transfer);
    curl_easy_setopt(transfer.handle, CURLOPT_HTTPHEADER, headers);

    CURLcode code = curl_easy_perform(transfer.handle);
    if (code == CURLE_OK && is_gzip(&transfer) && !transfer.gunzip.is_whole) {
        code = CURLE_PARTIAL_FILE;
    }
    if (code == CURLE_OK) {
        http_answer_release(answer);
        *answer = transfer.answer;
        answer->status = status_of(transfer.handle);
    } else {
        SCOPED(net_url) url = {0};

        status = explain_failure(&transfer, code, err);
        if (net_url_parse(&url, call->url)) {
            error_prefix(err, "%s:%s", url.host, url.port);
        }
        http_answer_release(&transfer.answer);
    }
    gunzip_release(&transfer.gunzip);
    return_handle(client, transfer.handle);
    curl_slist_free_all(headers);
    return status;
}
