#include "backend/ledger/lock/heartbeat.h"

#include "backend/ledger/internal.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/lock/takeover.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/event.h"
#include "base/text.h"

/* Zeroes `holder` unless the lock is this actor's, from this run of exec. */
static enum status read_own_lock(struct ledger *ledger, const struct name *name,
                                 const struct actor *actor, struct holder *holder,
                                 struct error *err)
{
    if (!exec_id_is_for(actor->context.exec, name->text)) {
        return error_set(err, ST_INVALID,
                         "the request's context has no `exec` for this state. Run the client "
                         "with: tfledger exec -- COMMAND");
    }
    enum status status = ledger_holder(ledger, name, holder, err);

    if (!holder_is_proved_by(holder, (struct lock_proof){.actor = actor->name}) ||
        !text_equals(holder->notes.by.context.exec, actor->context.exec)) {
        holder_release(holder);
    }
    return status;
}

static enum status explain_loss(struct ledger *ledger, const struct name *name,
                                const struct actor *actor, struct buf *loss, struct error *err)
{
    SCOPED(entry_page) events = {0};
    enum status status = ledger_page(ledger, name, LEDGER_EVENTS, 0, &events, err);

    for (size_t i = 0; status == ST_OK && i < events.count && loss->len == 0; i++) {
        struct event event = event_of(&events.rows[i]);

        if ((event.kind == KIND_FORCE_UNLOCK || event.kind == KIND_TAKEOVER) &&
            text_equals(event.holder.context.exec, actor->context.exec)) {
            buf_printf(loss, "%s %s", authorship_label(event.by).text,
                       event.kind == KIND_TAKEOVER ? "took it over" : "forced it off");
            if (event.by.reason != NULL) {
                buf_printf(loss, " (%s)", event.by.reason);
            }
        }
    }
    return status;
}

enum status heartbeat_renew(struct ledger *ledger, const struct name *name,
                            const struct actor *actor, struct holder *holder, struct buf *loss,
                            struct error *err)
{
    enum status status = read_own_lock(ledger, name, actor, holder, err);

    if (status != ST_OK) {
        return status;
    }
    /* A lock without a base is still being taken, and must lapse if that fails. */
    if (holder_exists(holder) && holder->lock.base != LOCK_NO_BASE) {
        status = locks_renew(ledger->locks, (struct lock_key){name->text, holder->lock.id}, 0, err);
        if (status != ST_ABSENT) {
            return status == ST_OK ? ST_OK : error_wrap(err, status, "renew the lock");
        }
    }
    holder_release(holder);
    /* The client may lock and die at any moment, and its silence should count from then. */
    takeover_note_uptime(ledger);
    return explain_loss(ledger, name, actor, loss, err);
}

enum status heartbeat_end(struct ledger *ledger, const struct name *name, const struct actor *actor,
                          struct holder *holder, struct error *err)
{
    SCOPED(holder) own = {0};
    enum status status = read_own_lock(ledger, name, actor, &own, err);

    if (status != ST_OK || !holder_exists(&own)) {
        return status;
    }
    struct unlock_request request = {.name = name,
                                     .actor = *actor,
                                     .id = own.lock.id,
                                     .reason = "the client ended without releasing its lock",
                                     .reach = UNLOCK_OWN};
    return ledger_unlock(ledger, &request, holder, err);
}
