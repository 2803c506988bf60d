#include "backend/ledger/write/rules.h"

#include <inttypes.h>

#include "backend/ledger/internal.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/recover/import.h"
#include "base/text.h"

#define refuse(why, cause, ...) (error_format(why, cause, __VA_ARGS__), VERDICT_REFUSE)

static bool head_is_from_this_lock(const struct write_facts *facts)
{
    return text_equals(version_decode(facts->head->record).lock.id, facts->lock_id);
}

bool rules_is_resend(const struct write_facts *facts)
{
    return head_is_from_this_lock(facts) && entry_matches(facts->head, facts->content->body);
}

/* Only the head's salt can tell for sure, and that may be under a key that this node lacks. */
static bool may_repeat_head(const struct write_facts *facts)
{
    return doc_number(facts->head->record, "size", -1) == facts->content->body->size &&
           doc_number(facts->head->record, "serial", -1) == facts->content->summary.serial;
}

static enum verdict judge_lock(const struct write_facts *facts, struct error *why)
{
    const struct holder *holder = facts->holder;

    if (holder_exists(holder) &&
        !(holder_is(holder, HOLDER_CLIENT) && text_equals(holder->lock.id, facts->lock_id))) {
        SCOPED(buf) held = {0};

        holder_explain(holder, &held);
        return refuse(why, CAUSE_LOCKED, "%s, and this write came %s", buf_text(&held),
                      facts->lock_id == NULL ? "without a lock" : "under another");
    }
    if (facts->lock_id != NULL && (!holder_exists(holder) || holder->lock.base == LOCK_NO_BASE)) {
        return refuse(why, CAUSE_LOCK_LOST,
                      "this write's lock %s is no longer held: it was forced, taken over or lost",
                      facts->lock_id);
    }
    if (facts->lock_id == NULL && facts->require_lock) {
        return refuse(why, CAUSE_LOCK_REQUIRED,
                      "this server takes only writes under a lock, and this one had none");
    }
    return VERDICT_ACCEPT;
}

static enum verdict judge_content(const struct write_facts *facts, struct error *why)
{
    const struct entry *head = facts->head;
    const struct tfstate_summary *summary = &facts->content->summary;
    const char *lineage = doc_text(head->record, "lineage", "");
    int64_t serial = doc_number(head->record, "serial", 0);

    if (!entry_has_body(head)) {
        return VERDICT_ACCEPT;
    }
    if (entry_matches(head, facts->content->body)) {
        return VERDICT_REPEAT;
    }
    if (lineage[0] != '\0' && !text_equals(lineage, summary->lineage)) {
        return refuse(why, CAUSE_LINEAGE_MISMATCH,
                      "this write has the lineage \"%.80s\" and version %" PRId64 " has \"%.80s\", "
                      "so it is another stack's state",
                      summary->lineage, head->number, lineage);
    }
    if (summary->serial <= serial) {
        return refuse(why, CAUSE_STALE_SERIAL,
                      "this write has serial %" PRId64 " and version %" PRId64
                      " has serial %" PRId64 " already, so it was made from an older state",
                      summary->serial, head->number, serial);
    }
    return VERDICT_ACCEPT;
}

enum verdict rules_judge(const struct write_facts *facts, struct error *why)
{
    const struct entry *head = facts->head;

    if (rules_is_resend(facts)) {
        return VERDICT_REPEAT;
    }
    if (import_check_finished(head, why) != ST_OK) {
        return VERDICT_REFUSE;
    }
    if (may_repeat_head(facts) && entry_check_key(head, why) != ST_OK) {
        error_prefix(why, "this node cannot tell whether the write repeats the newest version");
        return VERDICT_REFUSE;
    }
    if (judge_lock(facts, why) == VERDICT_REFUSE) {
        return VERDICT_REFUSE;
    }
    if (head->damage != NULL) {
        return refuse(why, CAUSE_DAMAGED, "this write cannot be judged, since %s", head->damage);
    }
    /* The lock service can forget a lock or grant it twice, so the base does the fencing. */
    if (facts->lock_id != NULL && head->number != facts->holder->lock.base &&
        !head_is_from_this_lock(facts)) {
        return refuse(why, CAUSE_SUPERSEDED,
                      "this write's lock was taken at version %" PRId64 ", and %s has written "
                      "version %" PRId64 " since",
                      facts->holder->lock.base, doc_text(head->record, "actor", "somebody"),
                      head->number);
    }
    if (facts->read_version != 0 && head->number != facts->read_version &&
        !head_is_from_this_lock(facts)) {
        return refuse(why, CAUSE_SUPERSEDED,
                      "this write's address reads version %" PRId64 ", and the newest is version "
                      "%" PRId64 ". Take ?version= off the address",
                      facts->read_version, head->number);
    }
    return judge_content(facts, why);
}
