/* The routes by which `tfledger exec` keeps and frees its client's lock. */
#include "backend/ledger/lock/heartbeat.h"

#include "backend/api/handlers.h"
#include "backend/ledger/lock/takeover.h"

enum status heartbeat_post(struct exchange *exchange, struct error *err)
{
    SCOPED(holder) holder = {0};
    SCOPED(buf) loss = {0};
    enum status status =
        heartbeat_renew(exchange->ledger, &exchange->name, &exchange->actor, &holder, &loss, err);

    if (status != ST_OK) {
        return status;
    }
    json_t *reply = json_pack("{sn sn}", "lock", "lost");

    doc_set_text(reply, "lock", holder.lock.id);
    doc_set_text(reply, "lost", loss.data);
    doc_set_number(reply, "interval_ms", takeover_interval_ms(exchange->ledger));
    doc_set_text(exchange->log_fields, "lock", holder.lock.id);
    return exchange_reply(exchange, reply);
}

enum status heartbeat_delete(struct exchange *exchange, struct error *err)
{
    SCOPED(holder) holder = {0};
    enum status status =
        heartbeat_end(exchange->ledger, &exchange->name, &exchange->actor, &holder, err);

    if (status != ST_OK) {
        return status;
    }
    doc_set_text(exchange->log_fields, "lock", holder.lock.id);
    return exchange_reply(
        exchange,
        json_pack("{so?}", "released", holder_exists(&holder) ? holder_describe(&holder) : NULL));
}
