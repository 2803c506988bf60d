#include "backend/http/local.h"

#include "base/text.h"

enum {
    PIECE_BYTES = 64 * 1024
};

static bool deliver(const struct http_call *call, struct http_answer *answer, struct span bytes)
{
    if (call->sink != NULL && answer->status / 100 == 2) {
        return call->sink(call->sink_self, bytes);
    }
    buf_add(&answer->body, bytes);
    return call->reply_limit == 0 || answer->body.len <= call->reply_limit;
}

static bool deliver_reply(const struct http_call *call, struct http_reply *reply,
                          struct http_answer *answer)
{
    SCOPED_FREE char *piece = mem_alloc(PIECE_BYTES);

    answer->status = reply->status;
    for (size_t i = 0; i + 1 < reply->headers.count; i += 2) {
        http_headers_add(&answer->headers, reply->headers.items[i], reply->headers.items[i + 1]);
    }
    for (int64_t left = reply->stream.size; left > 0;) {
        size_t len = reply->stream.read(reply->stream.self, piece,
                                        left < PIECE_BYTES ? (size_t)left : PIECE_BYTES);

        if (len == 0 || !deliver(call, answer, (struct span){piece, len})) {
            return false;
        }
        left -= (int64_t)len;
    }
    return deliver(call, answer, buf_span(&reply->body));
}

enum status http_local_call(struct http_app app, const struct http_call *call,
                            struct http_answer *answer, struct error *err)
{
    SCOPED(http_request) request = {0};

    http_request_init(&request, call->method, call->url);
    text_copy(request.address, sizeof(request.address), "local");
    request.length = (int64_t)call->body.len;
    for (size_t i = 0; call->headers != NULL && i < call->headers->count; i++) {
        struct span value = span_of(call->headers->items[i]);
        struct span name;

        span_cut(&value, ':', &name);
        http_request_add_header(&request, name, span_trim(value));
    }
    app.begin(app.self, &request);
    if (request.reply.status == 0 && call->body.len > 0) {
        app.receive(app.self, &request, call->body);
    }
    if (request.reply.status == 0) {
        app.handle(app.self, &request);
    }
    bool delivered = deliver_reply(call, &request.reply, answer);
    app.end(app.self, &request, delivered);
    return delivered ? ST_OK : error_set(err, ST_FAILED, "the reply could not be passed on whole");
}
