#include "backend/ledger/write/rules.h"

#include <inttypes.h>

#include "backend/ledger/lock/client_session.h"
#include "base/text.h"

#define refuse(why, cause, ...) (error_format(why, cause, __VA_ARGS__), VERDICT_REFUSE)

static bool holds_lock(const struct write_facts *facts)
{
    return holder_is_proved_by(facts->holder, facts->writer->lock);
}

const char *rules_lock_id(const struct write_facts *facts)
{
    return holds_lock(facts) ? facts->holder->lock.id : facts->writer->lock.id;
}

bool rules_has_own_lock(const struct write_facts *facts)
{
    const struct lock_proof *proof = &facts->writer->lock;

    return holds_lock(facts) &&
           (proof->id != NULL || text_equals(proof->client_session, facts->holder->notes.by.visit));
}

static bool head_is_from_this_lock(const struct write_facts *facts)
{
    return text_equals(version_of(facts->head).lock.id, rules_lock_id(facts));
}

bool rules_is_resend(const struct write_facts *facts)
{
    const struct writer *writer = facts->writer;
    struct version head = version_of(facts->head);
    bool is_own = writer->lock.by_identity
                      ? client_session_made(&writer->actor, head.by.actor, head.by.visit)
                      : text_equals(head.lock.id, writer->lock.id);

    return is_own && entry_matches(facts->head, facts->content->body);
}

/* Only the head's salt can tell for sure, and that may be under a key that this node lacks. */
static bool may_repeat_head(const struct write_facts *facts)
{
    struct content_facts head = version_of(facts->head).content;

    return head.size == facts->content->body->size && head.serial == facts->content->summary.serial;
}

/* An expired credential learns nothing of who holds the lock. */
static enum verdict judge_standing(const struct write_facts *facts, struct error *why)
{
    const struct writer *writer = facts->writer;

    if (writer->standing == WRITER_LOCK_ENDED) {
        return refuse(why, CAUSE_LOCK_LOST, "this write came after its lock %s had ended",
                      writer->lock.id);
    }
    if (writer->standing == WRITER_VALID || holds_lock(facts)) {
        return VERDICT_ACCEPT;
    }
    if (text_equals(writer->lock.id, facts->holder->lock.id)) {
        return refuse(why, CAUSE_UNAUTHENTICATED,
                      "the credential of %s has expired, and did not take this lock. Get a new one",
                      writer->actor.name);
    }
    return refuse(why, CAUSE_LOCK_LOST, "the credential of %s has expired, and holds no lock",
                  writer->actor.name);
}

static enum verdict judge_lock(const struct write_facts *facts, struct error *why)
{
    const struct holder *holder = facts->holder;
    const char *lock_id = rules_lock_id(facts);

    if (holder_exists(holder) && !holds_lock(facts)) {
        SCOPED(buf) held = {0};

        holder_explain(holder, &held);
        return refuse(why, CAUSE_LOCKED, "%s, and this write came %s", buf_text(&held),
                      lock_id == NULL ? "without a lock" : "under another");
    }
    if (lock_id != NULL && (!holder_exists(holder) || holder->lock.base == LOCK_NO_BASE)) {
        return refuse(why, CAUSE_LOCK_LOST,
                      "this write's lock %s is no longer held: it was forced, taken over or lost",
                      lock_id);
    }
    if (lock_id == NULL && facts->require_lock) {
        return refuse(why, CAUSE_LOCK_REQUIRED,
                      "this server takes only writes under a lock, and this one had none");
    }
    return VERDICT_ACCEPT;
}

/* The lock service can forget a lock or grant it twice, so the base does the fencing. */
static enum verdict judge_base(const struct write_facts *facts, struct error *why)
{
    const struct entry *head = facts->head;
    int64_t read_version = facts->writer->read_version;

    if (head_is_from_this_lock(facts)) {
        return VERDICT_ACCEPT;
    }
    if (holds_lock(facts) && head->number != facts->holder->lock.base) {
        return refuse(why, CAUSE_SUPERSEDED,
                      "this write's lock was taken at version %" PRId64 ", and %s has written "
                      "version %" PRId64 " since",
                      facts->holder->lock.base, authorship_label(version_of(head).by).text,
                      head->number);
    }
    if (read_version != 0 && head->number != read_version) {
        return refuse(why, CAUSE_SUPERSEDED,
                      "this write's address has ?version=%" PRId64 ", but the current version is "
                      "%" PRId64 ", so the write could undo later work",
                      read_version, head->number);
    }
    return VERDICT_ACCEPT;
}

static enum verdict judge_content(const struct write_facts *facts, struct error *why)
{
    const struct entry *head = facts->head;
    const struct tfstate_summary *summary = &facts->content->summary;
    struct content_facts current = version_of(head).content;

    if (!entry_has_body(head)) {
        return VERDICT_ACCEPT;
    }
    if (entry_matches(head, facts->content->body)) {
        return VERDICT_REPEAT;
    }
    if (span_of(current.lineage).len > 0 && !text_equals(current.lineage, summary->lineage)) {
        return refuse(why, CAUSE_LINEAGE_MISMATCH,
                      "this write has the lineage \"%.80s\" and version %" PRId64 " has \"%.80s\", "
                      "so it is another stack's state",
                      summary->lineage, head->number, current.lineage);
    }
    if (summary->serial <= current.serial) {
        return refuse(why, CAUSE_STALE_SERIAL,
                      "this write has serial %" PRId64 " and version %" PRId64
                      " has serial %" PRId64 " already, so it was made from an older state",
                      summary->serial, head->number, current.serial);
    }
    return VERDICT_ACCEPT;
}

/* Adopting raised the serial, so a resend differs from the head in that alone. */
static bool was_adopted(const struct write_facts *facts)
{
    struct version head = version_of(facts->head);

    if (head.kind != KIND_ADOPT || !head_is_from_this_lock(facts)) {
        return false;
    }
    SCOPED(content) raised = *facts->content;

    body_share(raised.body);
    content_set_serial(&raised, head.content.serial);
    return entry_matches(facts->head, raised.body);
}

enum verdict rules_judge(const struct write_facts *facts, struct error *why)
{
    const struct entry *head = facts->head;

    if (rules_is_resend(facts)) {
        return VERDICT_REPEAT;
    }
    if (judge_standing(facts, why) == VERDICT_REFUSE || head_check_open(head, why) != ST_OK) {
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
    if (judge_base(facts, why) == VERDICT_REFUSE) {
        return VERDICT_REFUSE;
    }
    enum verdict verdict = judge_content(facts, why);
    if (verdict == VERDICT_REFUSE && facts->writer->forces && holds_lock(facts)) {
        return was_adopted(facts) ? VERDICT_REPEAT : VERDICT_ADOPT;
    }
    return verdict;
}
