#include "backend/api/handlers.h"

enum status health_live(struct exchange *exchange, struct error *err)
{
    (void)err;
    return exchange_reply(exchange, json_pack("{ss}", "status", "up"));
}

enum status health_ready(struct exchange *exchange, struct error *err)
{
    if (ledger_ready(exchange->ledger, err) != ST_OK) {
        /* Anybody may ask, so the names of buckets and hosts stay in the log. */
        doc_set_text(exchange->log_fields, "cause", err->message);
        return error_set(err, ST_UNAVAILABLE,
                         "the store or the locks do not answer. The server's log has the cause");
    }
    return exchange_reply(exchange, json_pack("{ss}", "status", "ready"));
}
