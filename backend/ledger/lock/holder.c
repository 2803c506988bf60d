#include "backend/ledger/lock/holder.h"

#include "backend/ledger/ledger.h"
#include "base/text.h"
#include "base/units.h"

/* Claims can fill a whole lock body; records and messages take their start. */
struct clipped {
    char text[257];
};

static struct clipped clip(const struct holder *holder, const char *key)
{
    struct clipped clipped;

    text_copy(clipped.text, sizeof(clipped.text), doc_text(holder->notes, key, ""));
    return clipped;
}

void holder_release(struct holder *holder)
{
    lock_release(&holder->lock);
    json_decref(holder->notes);
    *holder = (struct holder){0};
}

void holder_set(struct holder *holder, struct lock *lock)
{
    holder_release(holder);
    holder->lock = *lock;
    holder->notes = doc_parse(span_of(lock->info));
    *lock = (struct lock){0};
}

bool holder_exists(const struct holder *holder)
{
    return holder->lock.id != NULL;
}

bool holder_is(const struct holder *holder, const char *kind)
{
    return text_equals(doc_text(holder->notes, "kind", NULL), kind);
}

bool holder_was_taken_with(const struct holder *holder, const char *fingerprint)
{
    return holder_is(holder, HOLDER_CLIENT) &&
           text_equals(doc_text(holder->notes, "fingerprint", NULL), fingerprint);
}

bool holder_vouches_for(const struct holder *holder, const char *voucher)
{
    return holder_is(holder, HOLDER_CLIENT) &&
           text_equals(doc_text(holder->notes, "voucher", NULL), voucher);
}

bool holder_is_identity(const struct holder *holder, const struct actor *actor)
{
    const char *client_session = doc_text(holder->notes, "visit", NULL);

    return doc_flag(holder->notes, "by_identity") &&
           (client_session == NULL || actor->client_session == NULL ||
            text_equals(client_session, actor->client_session)) &&
           text_equals(doc_text(holder->notes, "actor", NULL), actor->name) &&
           text_equals(doc_text(holder->notes, "fingerprint", ""),
                       actor->fingerprint == NULL ? "" : actor->fingerprint);
}

json_t *holder_describe(const struct holder *holder)
{
    static const char *const noted[] = {"kind",      "actor", "address",
                                        "operation", "who",   "client_version"};
    json_t *view = json_object();
    char info[4097];

    doc_set_text(view, "name", holder->lock.name);
    doc_set_text(view, "id", holder->lock.id);
    for (size_t i = 0; i < COUNT_OF(noted); i++) {
        doc_set_text(view, noted[i], clip(holder, noted[i]).text);
    }
    text_copy(info, sizeof(info), doc_text(holder->notes, "info", ""));
    doc_set_text(view, "info", info);
    doc_copy_member(view, holder->notes, "by_identity");
    doc_copy_member(view, holder->notes, "visit");
    doc_set_time(view, "time", holder->lock.taken_ms);
    doc_set_number(view, "age_ms", holder->lock.age_ms);
    if (holder->lock.base != LOCK_NO_BASE) {
        doc_set_number(view, "base", holder->lock.base);
    }
    return view;
}

void holder_stamp(const struct holder *holder, const char *lock_id, json_t *record)
{
    if (lock_id == NULL) {
        return;
    }
    json_t *stamp = json_object();
    doc_set_text(stamp, "id", lock_id);
    if (text_equals(holder->lock.id, lock_id)) {
        doc_set_text(stamp, "operation", clip(holder, "operation").text);
        doc_set_text(stamp, "who", clip(holder, "who").text);
    }
    json_object_set_new(record, "lock", stamp);
}

void holder_explain(const struct holder *holder, struct buf *out)
{
    struct clipped who = clip(holder, "who");

    if (holder_is(holder, HOLDER_HOLD)) {
        buf_printf(out, "%s is held for maintenance (%s) by %s", holder->lock.name,
                   clip(holder, "info").text, clip(holder, "actor").text);
    } else {
        buf_printf(out, "%s is locked by %s", holder->lock.name, clip(holder, "actor").text);
        if (who.text[0] != '\0' && !doc_flag(holder->notes, "by_identity")) {
            buf_printf(out, " (%s, %s)", who.text, clip(holder, "operation").text);
        }
    }
    buf_printf(out, ", for %s now, under lock %s", units_duration(holder->lock.age_ms).text,
               holder->lock.id);
}
