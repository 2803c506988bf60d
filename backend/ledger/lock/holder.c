#include "backend/ledger/lock/holder.h"

#include "backend/ledger/records/context_links.h"
#include "base/text.h"
#include "base/units.h"

void holder_release(struct holder *holder)
{
    lock_release(&holder->lock);
    json_decref(holder->notes_json);
    *holder = (struct holder){0};
}

void holder_set(struct holder *holder, struct lock *lock)
{
    holder_release(holder);
    holder->lock = *lock;
    holder->notes_json = doc_parse(span_of(lock->info));
    holder->notes = lock_notes_decode(holder->notes_json);
    text_copy(holder->who, sizeof(holder->who), holder->notes.who);
    text_copy(holder->operation, sizeof(holder->operation), lock_notes_operation(&holder->notes));
    *lock = (struct lock){0};
}

bool holder_exists(const struct holder *holder)
{
    return holder->lock.id != NULL;
}

bool holder_is(const struct holder *holder, const char *kind)
{
    return text_equals(holder->notes.kind, kind);
}

static bool matches_if_offered(const char *offered, const char *noted)
{
    return offered == NULL || span_equals(span_of(offered), span_of(noted));
}

bool holder_is_proved_by(const struct holder *holder, struct lock_proof proof)
{
    const struct lock_notes *notes = &holder->notes;

    return holder_is(holder, HOLDER_CLIENT) &&
           (proof.id != NULL || proof.actor != NULL || proof.fingerprint != NULL ||
            proof.jwt_mac != NULL) &&
           matches_if_offered(proof.id, holder->lock.id) &&
           matches_if_offered(proof.actor, notes->by.actor) &&
           matches_if_offered(proof.fingerprint, notes->fingerprint) &&
           matches_if_offered(proof.jwt_mac, notes->voucher) &&
           (!proof.by_identity || notes->by_identity) &&
           (notes->by.visit == NULL || matches_if_offered(proof.client_session, notes->by.visit)) &&
           (proof.claims == NULL || (text_equals(proof.claims->who, notes->who) &&
                                     text_equals(proof.claims->operation, notes->operation)));
}

struct lock_proof lock_proof_by_identity(const struct actor *actor)
{
    return (struct lock_proof){.actor = actor->name,
                               .fingerprint = actor->fingerprint != NULL ? actor->fingerprint : "",
                               .by_identity = true,
                               .client_session = actor->client_session};
}

json_t *holder_describe(const struct holder *holder)
{
    const struct lock_notes *notes = &holder->notes;
    struct units_text taken = units_time(holder->lock.taken_ms);
    json_auto_t *context = context_describe(&notes->by.context);
    char client_version[CLAIM_SIZE];
    char info[4097];

    text_copy(client_version, sizeof(client_version), notes->client_version);
    text_copy(info, sizeof(info), notes->info);
    return lock_view_encode(&(struct lock_view){
        .name = holder->lock.name,
        .id = holder->lock.id,
        .kind = notes->kind,
        .actor = notes->by.actor,
        .actor_name = notes->by.actor_name,
        .address = notes->by.address,
        .operation = holder->operation,
        .who = holder->who,
        .client_version = client_version,
        .info = info,
        .by_identity = notes->by_identity,
        .visit = notes->by.visit,
        .context = context_decode(context),
        .time = taken.text,
        .age_ms = holder->lock.age_ms,
        .base = holder->lock.base != LOCK_NO_BASE ? holder->lock.base : NUMBER_NONE,
    });
}

struct lock_stamp holder_stamp(const struct holder *holder, const char *lock_id)
{
    bool is_held = text_equals(holder->lock.id, lock_id);

    return (struct lock_stamp){.id = lock_id,
                               .operation = is_held ? holder->operation : NULL,
                               .who = is_held ? holder->who : NULL};
}

void holder_explain(const struct holder *holder, struct buf *out)
{
    struct actor_label actor = authorship_label(holder->notes.by);

    if (holder_is(holder, HOLDER_HOLD)) {
        char reason[CLAIM_SIZE];

        text_copy(reason, sizeof(reason), holder->notes.info);
        buf_printf(out, "%s is frozen by %s (%s), for %s now", holder->lock.name, actor.text,
                   reason, units_duration(holder->lock.age_ms).text);
        return;
    }
    buf_printf(out, "%s is locked by %s", holder->lock.name, actor.text);
    if (holder->who[0] != '\0' && !holder->notes.by_identity) {
        buf_printf(out, " (%s, %s)", holder->who, holder->operation);
    }
    buf_printf(out, ", for %s now, under lock %s", units_duration(holder->lock.age_ms).text,
               holder->lock.id);
}
