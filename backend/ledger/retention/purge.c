#include "backend/ledger/retention/purge.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/intent.h"
#include "backend/ledger/lock/locking.h"
#include "backend/ledger/read.h"
#include "backend/ledger/retention/copies.h"
#include "backend/ledger/retention/retention.h"
#include "base/text.h"

struct purge {
    struct ledger *ledger;
    const struct purge_request *request;
    struct purge_outcome *outcome;
    struct entry target;
};

static void purge_release(struct purge *purge)
{
    entry_release(&purge->target);
}

void purge_outcome_release(struct purge_outcome *outcome)
{
    json_decref(outcome->copies);
    *outcome = (struct purge_outcome){0};
}

static enum status read_target(struct purge *purge, struct error *err)
{
    const struct purge_request *request = purge->request;
    struct entry *target = &purge->target;
    enum status status =
        request->refusal != 0
            ? ledger_refusal(purge->ledger, request->name, request->refusal, target, NULL, err)
            : ledger_version(purge->ledger, request->name, request->version, target, err);

    if (status != ST_OK) {
        return status;
    }
    if (target->damage != NULL) {
        return error_set(err, ST_DAMAGED,
                         "%s. A purge keeps the record, so restore that object from a backup first",
                         target->damage);
    }
    /* It is gone here, but not under the new name. */
    if (entry_moved_by(target) != 0) {
        return entry_check_kept(target, err);
    }
    if (!entry_has_body(target)) {
        return error_refuse(err, CAUSE_NO_VERSION,
                            "version %" PRId64 " of %s is a delete, and has no content to purge. "
                            "See the others with: tfledger history %s",
                            target->number, request->name->text, name_as_word(request->name).text);
    }
    return ST_OK;
}

static enum status check_not_head(struct purge *purge, struct error *err)
{
    const struct purge_request *request = purge->request;
    SCOPED(entry) head = {0};
    enum status status =
        journal_head(purge->ledger->journals, versions_of(request->name).text, &head, err);

    purge->outcome->head = head.number;
    if (status == ST_OK) {
        status = intent_check_finished(purge->ledger, &head, err);
    }
    if (status == ST_OK && request->refusal == 0 && request->version >= head.number) {
        return error_refuse(
            err, CAUSE_PROTECTED,
            "version %" PRId64 " is the current content of %s. First replace it: "
            "apply a change that removes the secret, roll back, or delete the state",
            request->version, request->name->text);
    }
    return status;
}

static enum status check_not_pinned(const struct purge_request *request,
                                    const struct orders *orders, struct error *err)
{
    if (doc_has_number(retention_newest(orders).pins, request->version)) {
        return error_refuse(err, CAUSE_PROTECTED,
                            "version %" PRId64 " of %s is pinned. To purge it, first run: "
                            "tfledger unpin %s %" PRId64,
                            request->version, request->name->text, name_as_word(request->name).text,
                            request->version);
    }
    /* Also for a refusal: its purge would carry on the doubtful pins as if they were certain. */
    return retention_check_pins(orders, request->name, err);
}

/* Leaves the outcome's event 0 unless the body is gone, and a purge of it is on record. After a
 * prune that is a later event than the seal names: exports keep what was only pruned. */
static enum status find_event(struct purge *purge, struct error *err)
{
    struct journals *journals = purge->ledger->journals;
    struct journal_name journal = events_of(purge->request->name);
    int64_t first = doc_number(entry_purge_note(&purge->target), "event", 0);
    SCOPED(entry) head = {0};

    purge->outcome->event = 0;
    enum status status = first <= 0 ? ST_OK : journal_head(journals, journal.text, &head, err);
    if (status != ST_OK || first <= 0) {
        return status;
    }
    SCOPED(journal_iterator) events =
        journal_forwards(journals, journal.text, first, head.number, err);
    for (const struct entry *event; (event = journal_next(&events)) != NULL;) {
        if (kind_of(event->record) == KIND_PURGE && order_covers(event, &purge->target)) {
            purge->outcome->event = event->number;
            break;
        }
    }
    return events.status;
}

static enum status decide_purge(void *self, const struct entry *head, const struct orders *earlier,
                                json_t **fields, struct error *err)
{
    struct purge *purge = self;
    const struct purge_request *request = purge->request;
    enum status status = read_target(purge, err);

    (void)head;
    if (status == ST_OK) {
        status = find_event(purge, err);
    }
    if (status != ST_OK || purge->outcome->event != 0) {
        return status;
    }
    status = check_not_pinned(request, earlier, err);
    if (status == ST_OK) {
        struct event event = retention_next(earlier, KIND_PURGE, &request->actor, request->reason);

        event.refusal = request->refusal;
        event.of_version = request->version;
        event.covers_until = order_stamp(&purge->target);
        event.copies = purge->outcome->copies;
        *fields = retention_encode(event);
    }
    return status;
}

static enum status prepare_purge(struct purge *purge, struct error *err)
{
    const struct purge_request *request = purge->request;
    SCOPED(orders) orders = {0};
    enum status status = read_target(purge, err);

    if (status == ST_OK) {
        status = check_not_head(purge, err);
    }
    if (status == ST_OK) {
        status = retention_read(purge->ledger, request->name, &orders, err);
    }
    if (status == ST_OK) {
        status = check_not_pinned(request, &orders, err);
    }
    if (status == ST_OK) {
        status = find_event(purge, err);
    }
    if (status == ST_OK) {
        status =
            copies_find(purge->ledger, request->name, &purge->target, &purge->outcome->copies, err);
    }
    return status == ST_OK && request->purge_related != NULL
               ? request->purge_related(request->self, &purge->target, err)
               : status;
}

enum status ledger_purge(struct ledger *ledger, const struct purge_request *request,
                         struct purge_outcome *outcome, struct error *err)
{
    SCOPED(purge) purge = {.ledger = ledger, .request = request, .outcome = outcome};
    SCOPED(server_lock) server_lock = {0};
    int64_t appended = 0;

    if (request->dry_run) {
        return prepare_purge(&purge, err);
    }
    /* The lock keeps a rollback from making a copy that the search would miss. It may be a file on
     * the store's disk, and that may be full. */
    store_reserve(ledger->options.store, STORE_RESERVE_USE);
    enum status status = server_lock_init(&server_lock, ledger, request->name, &request->actor,
                                          kind_table[KIND_PURGE].name, err);
    store_reserve(ledger->options.store, STORE_RESERVE_REFILL);
    if (status == ST_OK) {
        status = prepare_purge(&purge, err);
    }
    if (status == ST_OK) {
        status = retention_record(ledger, request->name, decide_purge, &purge, &appended, err);
    }
    if (appended != 0) {
        outcome->event = appended;
    }
    /* The removal passes over an entry that was damaged meanwhile, and a purge must not. */
    return status == ST_OK ? read_target(&purge, err) : status;
}

const char *ledger_removal_warning(struct ledger *ledger)
{
    SCOPED(findings) findings = {0};

    store_inspect(ledger->options.store, &findings);
    for (size_t i = 0; i < findings.count; i++) {
        const struct finding *finding = &findings.items[i];

        if (text_equals(finding->check, "store.versioning") && finding->level != FINDING_OK) {
            return finding->level == FINDING_UNKNOWN
                       ? "the bucket did not say whether it has versioning. If it has, it keeps a "
                         "copy of each removed body: check with `tfledger doctor`"
                       : "the bucket has versioning, which keeps a copy of each removed body. "
                         "Delete those objects' noncurrent versions, or let a lifecycle rule "
                         "expire them";
        }
    }
    return NULL;
}
