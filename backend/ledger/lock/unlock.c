/* Ending a lock, by its holder or by force. */
#include "backend/ledger/guard/change.h"
#include "backend/ledger/lock/internal.h"
#include "backend/ledger/records/event.h"
#include "base/text.h"

static enum status draft_lock_event(void *self, const struct entry *newest,
                                    struct journal_draft *draft, struct error *err)
{
    const struct lock_event *what = self;
    json_auto_t *holder = holder_describe(what->holder);
    struct event earlier = event_of(newest);
    struct event event = event_start(what->kind, what->actor, what->reason);

    (void)err;
    event.holder = lock_view_decode(holder);
    /* A retry, or a caller who raced us to the same lock, may have said it already. */
    if (earlier.kind != event.kind || !text_equals(earlier.holder.id, event.holder.id) ||
        !text_equals(earlier.holder.time, event.holder.time)) {
        draft->fields = event_encode(&event);
    }
    return ST_OK;
}

static enum status record_lock_event(struct ledger *ledger, const struct name *name,
                                     struct lock_event *event, struct error *err)
{
    enum status status =
        journal_update(ledger->journals, events_of(name).text, draft_lock_event, event, NULL, err);

    return status == ST_OK ? ST_OK
                           : error_wrap(err, status, "record the %s", kind_table[event->kind].name);
}

enum status lock_break(struct ledger *ledger, const struct name *name, struct lock_event *event,
                       struct error *err)
{
    enum status status = record_lock_event(ledger, name, event, err);

    return status == ST_OK ? holder_give_back(ledger, event->holder, LOCK_RELEASE_ALWAYS, err)
                           : status;
}

static enum status check_reach(const struct unlock_request *request, const struct holder *holder,
                               struct error *err)
{
    bool is_clients = holder_is(holder, HOLDER_CLIENT);
    struct lock_proof same_actor = {.actor = request->actor.name,
                                    .fingerprint = request->proof.fingerprint};
    SCOPED(buf) held = {0};

    if (holder_is_proved_by(holder, same_actor) ||
        request->reach >= (is_clients ? UNLOCK_CLIENTS : UNLOCK_ANY)) {
        return ST_OK;
    }
    holder_explain(holder, &held);
    return error_refuse(err, CAUSE_FORBIDDEN,
                        "%s. Wait for it, or ask somebody with the role %s to release it",
                        buf_text(&held), is_clients ? "write" : "admin");
}

/* A holder's own unlock must not wait for the store, so it meets only a freeze that is known. */
static enum status find_named_freeze(struct ledger *ledger, const struct unlock_request *request,
                                     struct safeguards *safeguards, struct safeguard *named,
                                     struct error *err)
{
    enum status status = ST_OK;

    if (request->proof.id != NULL) {
        safeguards_peek(ledger, request->name, safeguards);
    } else if (request->reach != UNLOCK_NO_FORCE) {
        status = safeguards_read(ledger, request->name, safeguards, err);
    }
    struct safeguard freeze = safeguards_find(safeguards, KIND_FREEZE, request->name->text);

    /* Clients are shown the ID with the reason after it. */
    if (freeze.json != NULL &&
        (request->id == NULL || span_starts_with(span_of(request->id), freeze.by.write_id))) {
        *named = freeze;
    }
    return status;
}

static enum status end_freeze(struct ledger *ledger, const struct unlock_request *request,
                              struct safeguard freeze, struct holder *holder, struct error *err)
{
    struct safeguard_change change = {.kind = KIND_UNFREEZE,
                                      .pattern = request->name,
                                      .actor = request->actor,
                                      .reason = request->reason,
                                      .id = freeze.by.write_id};
    SCOPED(buf) frozen = {0};

    freeze_as_holder(ledger, freeze, holder);
    holder_explain(holder, &frozen);
    if (!request->may_end_freeze || request->reach < UNLOCK_ANY) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "%s. A freeze ends only when somebody with the role admin runs: "
                            "tfledger unlock %s",
                            buf_text(&frozen), safeguard_pattern_word(freeze).text);
    }
    if (!text_equals(freeze.pattern, request->name->text)) {
        return error_refuse(err, CAUSE_LOCKED,
                            "%s has no lock of its own, but %s. A freeze has no exceptions: freeze "
                            "the states that should stay so by their own names, and then run: "
                            "tfledger unlock %s",
                            request->name->text, buf_text(&frozen),
                            safeguard_pattern_word(freeze).text);
    }
    return safeguards_change(ledger, &change, NULL, err);
}

enum status ledger_unlock(struct ledger *ledger, const struct unlock_request *request,
                          struct holder *holder, struct error *err)
{
    if (request->id == NULL && request->reach == UNLOCK_OWN) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "an unlock without the lock's ID is forced, which needs the role "
                            "write. Send the ID of your own lock, or ask somebody with that role");
    }
    /* The lock is read first, so that no lock driver need repeat the rule of who may unlock. */
    enum status status = ledger_holder(ledger, request->name, holder, err);
    bool names_holder =
        holder_exists(holder) && (request->id == NULL || text_equals(request->id, holder->lock.id));
    SCOPED(safeguards) safeguards = {0};
    struct safeguard freeze = {0};

    if (status == ST_OK && !names_holder) {
        status = find_named_freeze(ledger, request, &safeguards, &freeze, err);
    }
    if (freeze.json != NULL) {
        return end_freeze(ledger, request, freeze, holder, err);
    }
    if (status != ST_OK || !holder_exists(holder)) {
        return status;
    }
    if (!names_holder) {
        status = holder_refuse(holder, CAUSE_WRONG_LOCK, request->name, err);
        return error_wrap(err, status, "that is not the lock that is held");
    }
    if (holder_is_proved_by(holder, request->proof)) {
        return holder_give_back(ledger, holder, LOCK_RELEASE_ALWAYS, err);
    }
    if (request->reach == UNLOCK_NO_FORCE) {
        return holder_refuse(holder, CAUSE_WRONG_LOCK, request->name, err);
    }
    struct lock_event forced = {KIND_FORCE_UNLOCK, &request->actor, request->reason, holder};
    status = check_reach(request, holder, err);
    return status == ST_OK ? lock_break(ledger, request->name, &forced, err) : status;
}
