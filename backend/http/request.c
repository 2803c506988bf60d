#include "backend/http/request.h"

#include <poll.h>
#include <string.h>
#include <strings.h>

#include "backend/http/connections.h"
#include "base/text.h"

static bool add_query_part(struct strings *query, struct span part)
{
    SCOPED(buf) decoded = {0};
    bool valid = text_add_form_decoded(&decoded, part);

    strings_add(query, buf_span(&decoded));
    return valid;
}

bool http_form_parse(const char *text, struct strings *pairs)
{
    bool valid = true;

    for (struct span rest = span_of(text), pair, name; rest.len > 0;) {
        span_cut(&rest, '&', &pair);
        span_cut(&pair, '=', &name);
        valid &= add_query_part(pairs, name);
        valid &= add_query_part(pairs, pair);
    }
    return valid;
}

void http_request_init(struct http_request *request, const char *method, const char *target)
{
    struct span path = {target, strcspn(target, "?")};
    SCOPED(buf) decoded = {0};

    *request = (struct http_request){.method = mem_strdup(method), .length = -1, .socket = -1};
    if (!text_add_url_decoded(&decoded, path) ||
        (target[path.len] == '?' && !http_form_parse(target + path.len + 1, &request->query))) {
        http_reply_error(&request->reply, CAUSE_BAD_REQUEST,
                         "the address has a bad percent-escape, or a NUL. Write '%' as %25", NULL);
    }
    request->path = buf_detach(&decoded);
}

void http_request_add_header(struct http_request *request, struct span name, struct span value)
{
    strings_add(&request->headers, name);
    strings_add(&request->headers, value);
    if (strcasecmp(request->headers.items[request->headers.count - 2], "Content-Length") == 0) {
        text_to_number(value, INT64_MAX, &request->length);
    }
}

void http_stream_release(struct http_stream *stream)
{
    if (stream->free != NULL) {
        stream->free(stream->self);
    }
    *stream = (struct http_stream){0};
}

void http_reply_release(struct http_reply *reply)
{
    http_stream_release(&reply->stream);
    strings_release(&reply->headers);
    buf_release(&reply->body);
    free(reply->message);
    *reply = (struct http_reply){0};
}

void http_request_release(struct http_request *request)
{
    free(request->method);
    free(request->path);
    strings_release(&request->query);
    strings_release(&request->headers);
    http_reply_release(&request->reply);
    *request = (struct http_request){0};
}

static const char *find_value(const struct strings *pairs, const char *name,
                              int (*compare)(const char *, const char *))
{
    for (size_t i = 0; i + 1 < pairs->count; i += 2) {
        if (compare(pairs->items[i], name) == 0) {
            return pairs->items[i + 1];
        }
    }
    return NULL;
}

const char *http_request_header(const struct http_request *request, const char *name)
{
    return find_value(&request->headers, name, strcasecmp);
}

const char *http_request_query(const struct http_request *request, const char *name)
{
    return http_form_value(&request->query, name);
}

const char *http_form_value(const struct strings *pairs, const char *name)
{
    return find_value(pairs, name, strcmp);
}

enum status http_request_take_place(struct http_request *request, bool is_query, struct error *err)
{
    return request->peer == NULL ? ST_OK : peer_admit(request->peer, is_query, err);
}

bool http_request_is_awaited(const struct http_request *request)
{
    struct pollfd peer = {.fd = request->socket, .events = POLLRDHUP};

    return poll(&peer, 1, 0) <= 0;
}

void http_reply_add_header(struct http_reply *reply, const char *name, const char *value)
{
    SCOPED(buf) printable = {0};

    text_add_printable(&printable, span_of(value));
    strings_add(&reply->headers, span_of(name));
    strings_add(&reply->headers, buf_span(&printable));
}

void http_reply_set_header(struct http_reply *reply, const char *name, const char *value)
{
    SCOPED(strings) before = reply->headers;

    reply->headers = (struct strings){0};
    for (size_t i = 0; i + 1 < before.count; i += 2) {
        if (strcasecmp(before.items[i], name) != 0) {
            http_reply_add_header(reply, before.items[i], before.items[i + 1]);
        }
    }
    http_reply_add_header(reply, name, value);
}

void http_reply_json(struct http_reply *reply, unsigned status, const json_t *body)
{
    reply->status = status;
    http_reply_add_header(reply, "Content-Type", "application/json");
    doc_dump(body, &reply->body);
    buf_add_char(&reply->body, '\n');
}

void http_reply_error(struct http_reply *reply, enum cause cause, const char *message,
                      json_t *extra)
{
    json_auto_t *body = json_object();

    doc_set_text(body, "error", cause_name(cause));
    doc_set_text(body, "message", message);
    if (extra != NULL) {
        json_object_update_missing(body, extra);
    }
    http_reply_json(reply, cause_http_status(cause), body);
    reply->cause = cause;
    reply->message = mem_strdup(message);
    if (reply->status == 503) {
        http_reply_add_header(reply, "Retry-After", "2");
    }
}
