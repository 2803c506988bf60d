#include "backend/monitor/metrics.h"
#include "backend/api/handlers.h"

enum status metrics_get(struct exchange *exchange, struct error *err)
{
    struct http_reply *reply = &exchange->request->reply;

    (void)err;
    reply->status = 200;
    http_reply_add_header(reply, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    metrics_render_health(exchange->ledger, &reply->body);
    if (exchange->options->metrics != NULL) {
        metrics_render(exchange->options->metrics, &reply->body);
    }
    return ST_OK;
}
