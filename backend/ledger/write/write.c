#include "backend/ledger/write/write.h"

#include <inttypes.h>

#include "backend/ledger/head_cache.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/lock/client_session.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/recover/change.h"
#include "backend/ledger/write/identity.h"
#include "backend/ledger/write/refusal.h"
#include "backend/ledger/write/rules.h"
#include "base/text.h"

struct attempt {
    struct ledger *ledger;
    const struct write_request *request;
    const char *lock_id; /* What the write is under, or NULL. */
    struct entry head;
    struct holder holder;
    bool locks_failed;
    bool adopts; /* It is accepted only because the request says `adopt`. */
    struct error why;
};

static void attempt_release(struct attempt *attempt)
{
    entry_release(&attempt->head);
    holder_release(&attempt->holder);
}

void write_outcome_release(struct write_outcome *outcome)
{
    entry_release(&outcome->version);
}

/* Whether an expired credential comes without a lock, or under one that another took. */
static bool borrows_lock(const struct attempt *attempt)
{
    const struct write_request *request = attempt->request;

    return request->actor.expired && !request->by_identity && request->actor.run == NULL &&
           (request->lock_id == NULL ||
            (text_equals(request->lock_id, attempt->holder.lock.id) &&
             !holder_was_taken_with(&attempt->holder, request->actor.fingerprint)));
}

/* Adopting raised the serial, so a resend differs from the head in that alone. */
static bool was_adopted(const struct attempt *attempt)
{
    const json_t *record = attempt->head.record;

    if (kind_of(record) != KIND_ADOPT ||
        !text_equals(version_decode(record).lock.id, attempt->lock_id)) {
        return false;
    }
    SCOPED(content) raised = *attempt->request->content;

    body_share(raised.body);
    content_set_serial(&raised, doc_number(record, "serial", 0));
    return entry_matches(&attempt->head, raised.body);
}

static enum verdict judge_by_identity(struct attempt *attempt, struct write_facts *facts)
{
    const struct write_request *request = attempt->request;

    if (request->actor.run == NULL) {
        bool is_own = holder_is_identity(&attempt->holder, &request->actor);

        facts->lock_id = attempt->lock_id = is_own ? attempt->holder.lock.id : NULL;
    }
    enum verdict verdict = rules_judge(facts, &attempt->why);

    attempt->adopts =
        verdict == VERDICT_REFUSE && request->adopt && attempt->lock_id != NULL &&
        (attempt->why.cause == CAUSE_LINEAGE_MISMATCH || attempt->why.cause == CAUSE_STALE_SERIAL);
    if (verdict == VERDICT_REFUSE && !attempt->adopts) {
        return verdict;
    }
    if (attempt->adopts && was_adopted(attempt)) {
        return VERDICT_REPEAT;
    }
    /* A repeat too: a first apply that finds a state there uploads that in place of its own, and
     * saves its own only if it is refused. */
    if (identity_judge(attempt->ledger, request->name, &request->actor, facts, &attempt->why) ==
        VERDICT_REFUSE) {
        return VERDICT_REFUSE;
    }
    return attempt->adopts ? VERDICT_ACCEPT : verdict;
}

static enum verdict judge(struct attempt *attempt)
{
    const struct write_request *request = attempt->request;

    attempt->lock_id = request->actor.run != NULL ? request->actor.run : request->lock_id;
    attempt->adopts = false;

    struct write_facts facts = {.content = request->content,
                                .lock_id = attempt->lock_id,
                                .head = &attempt->head,
                                .holder = &attempt->holder,
                                .require_lock = attempt->ledger->options.require_lock,
                                .read_version = request->read_version};

    if (rules_is_resend(&facts) ||
        (request->by_identity && client_session_made(&request->actor, attempt->head.record) &&
         entry_matches(&attempt->head, request->content->body))) {
        return VERDICT_REPEAT;
    }
    /* The lock service is waited for once a request, however often the write is judged. */
    if (attempt->locks_failed ||
        ledger_holder(attempt->ledger, request->name, &attempt->holder, &attempt->why) != ST_OK) {
        attempt->locks_failed = true;
        attempt->why.cause = CAUSE_UNAVAILABLE;
        return VERDICT_REFUSE;
    }
    /* Its lock may outlast it for a moment. */
    if (request->actor.run != NULL && request->actor.expired) {
        error_format(&attempt->why, CAUSE_LOCK_LOST, "this write came after its run %s had ended",
                     request->actor.run);
        return VERDICT_REFUSE;
    }
    if (borrows_lock(attempt)) {
        error_format(&attempt->why, CAUSE_UNAUTHENTICATED,
                     "the credential of %s has expired, and did not take this lock. Get a new one",
                     request->actor.name);
        return VERDICT_REFUSE;
    }
    return request->by_identity ? judge_by_identity(attempt, &facts)
                                : rules_judge(&facts, &attempt->why);
}

static json_t *describe(const struct attempt *attempt, enum kind kind)
{
    json_t *fields = record_new(kind, &attempt->request->actor, NULL);

    content_describe(attempt->request->content, fields);
    holder_stamp(&attempt->holder, attempt->lock_id, fields);
    doc_set_text(fields, "run", attempt->request->actor.run);
    return fields;
}

static enum status keep(const struct attempt *attempt, int64_t *refusal, struct error *err)
{
    const struct write_request *request = attempt->request;
    json_auto_t *fields = describe(attempt, KIND_REFUSAL);

    doc_set_text(fields, "error", cause_name(attempt->why.cause));
    doc_set_text(fields, "message", attempt->why.message);
    doc_set_number(fields, "head", attempt->head.number);
    if (request->by_identity) {
        doc_set_flag(fields, "by_identity", true);
    }

    enum status status =
        refusal_keep(attempt->ledger, request->name, fields, request->content->body, refusal, err);
    if (status != ST_OK) {
        return error_wrap(err, ST_UNAVAILABLE,
                          "the write is refused (%s) and could not be kept, so hold on to the "
                          "client's errored.tfstate",
                          cause_name(attempt->why.cause));
    }
    return error_refuse(err, attempt->why.cause,
                        "%s. It is kept as refusal %" PRId64
                        ". For the way on, run: tfledger why %s",
                        attempt->why.message, *refusal, name_as_word(request->name).text);
}

static enum status refuse(const struct attempt *attempt, struct write_outcome *outcome,
                          struct error *err)
{
    outcome->still_locked = text_equals(attempt->lock_id, attempt->holder.lock.id);
    return keep(attempt, &outcome->refusal, err);
}

static enum status adopt(struct attempt *attempt, struct write_outcome *outcome, struct error *err)
{
    const struct write_request *request = attempt->request;
    struct change_request change = {request->name, request->actor, NULL, CHANGE_ANY_HEAD};
    /* Borrows the writer's lock, so it is not released. */
    struct server_lock server_lock = {attempt->ledger, attempt->holder, NULL, attempt->head};
    SCOPED_FREE char *reason = mem_printf("the client forced a write that would have been %s",
                                          cause_name(attempt->why.cause));
    json_auto_t *fields = record_new(KIND_ADOPT, &request->actor, reason);
    enum status status = change_commit_raised(&server_lock, &change, fields, request->content->body,
                                              &outcome->version, err);

    if (status == ST_REFUSED && err->cause == CAUSE_SERIAL_EXHAUSTED) {
        attempt->why = *err;
        return refuse(attempt, outcome, err);
    }
    return status == ST_REFUSED && err->cause == CAUSE_HEAD_MOVED ? ST_EXISTS : status;
}

static enum status commit(struct attempt *attempt, struct write_outcome *outcome, struct error *err)
{
    struct entry *version = &outcome->version;
    struct ledger *ledger = attempt->ledger;
    const struct write_request *request = attempt->request;

    if (attempt->adopts) {
        return adopt(attempt, outcome, err);
    }
    json_auto_t *fields = describe(attempt, KIND_WRITE);
    int64_t serial = request->content->summary.serial;
    int64_t highest = doc_number(attempt->head.record, "highest_serial", 0);

    if (attempt->lock_id != NULL && ledger->options.lock_expiry_ms > 0) {
        struct lock_key key = {request->name->text, attempt->lock_id};
        struct error ignored; /* At worst the lock expires sooner, and the base still fences. */

        locks_renew(ledger->options.locks, key, 0, &ignored);
    }
    doc_set_number(fields, "highest_serial", serial > highest ? serial : highest);

    enum status status =
        journal_append(ledger->journals, versions_of(request->name).text, &attempt->head, fields,
                       request->content->body, version, err);
    if (status == ST_OK) {
        head_cache_advance(ledger, request->name, &attempt->head, version, request->content->body);
    }
    return status;
}

/* A record may be sound, or remembered, while its object no longer holds the bytes. */
static enum status confirm_repeat(const struct attempt *attempt, struct error *err)
{
    SCOPED(entry) stored = {0};
    SCOPED_BODY *body = NULL;
    struct journal_name versions = versions_of(attempt->request->name);
    enum status status = journal_read_whole(attempt->ledger->journals, versions.text,
                                            attempt->head.number, &stored, &body, err);

    if (status == ST_OK && !attempt->adopts &&
        !entry_matches(&stored, attempt->request->content->body)) {
        return error_set(err, ST_DAMAGED,
                         "%s/%s is not the entry that this node saw. If the store was restored on "
                         "purpose, restart this node",
                         versions.text, entry_file(stored.number).text);
    }
    return status;
}

/* A head that cannot be read, in a store that otherwise works, must not cost the write. */
static enum status keep_unjudged(struct attempt *attempt, enum status failure, int64_t *refusal,
                                 struct error *err)
{
    struct error ignored;

    if (failure == ST_UNAVAILABLE ||
        journals_check_marker(attempt->ledger->journals, &ignored) != ST_OK) {
        return failure;
    }
    error_format(&attempt->why, error_cause(failure, err), "this write cannot be judged: %s",
                 err->message);
    return keep(attempt, refusal, err);
}

enum status ledger_write(struct ledger *ledger, const struct write_request *request,
                         struct write_outcome *outcome, struct error *err)
{
    SCOPED(attempt) attempt = {.ledger = ledger, .request = request};
    struct journal_name versions = versions_of(request->name);
    enum status status = request->lock_id == NULL ? ST_OK : lock_id_check(request->lock_id, err);

    if (status != ST_OK) {
        return status;
    }
    /* A commit proves the head that it follows, so accepting needs no probe. Anything else does. */
    status = ST_EXISTS;
    if (journal_likely_head(ledger->journals, versions.text, &attempt.head) &&
        judge(&attempt) == VERDICT_ACCEPT) {
        status = commit(&attempt, outcome, err);
    }
    while (status == ST_EXISTS) {
        status = journal_head(ledger->journals, versions.text, &attempt.head, err);
        if (status != ST_OK) {
            return keep_unjudged(&attempt, status, &outcome->refusal, err);
        }
        switch (judge(&attempt)) {
        case VERDICT_ACCEPT:
            status = commit(&attempt, outcome, err);
            break;
        case VERDICT_REPEAT:
            status = confirm_repeat(&attempt, err);
            if (status != ST_OK) {
                return keep_unjudged(&attempt, status, &outcome->refusal, err);
            }
            entry_move(&outcome->version, &attempt.head);
            break;
        case VERDICT_REFUSE:
            status = attempt.why.cause == CAUSE_UNAUTHENTICATED
                         ? error_refuse(err, attempt.why.cause, "%s", attempt.why.message)
                         : refuse(&attempt, outcome, err);
            break;
        }
    }
    return status;
}
