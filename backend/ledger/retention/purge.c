#include "backend/ledger/retention/purge.h"

#include <inttypes.h>

#include "backend/journal/removal.h"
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
                                    const struct retention *retention, struct error *err)
{
    if (retention_is_pinned(retention, request->version)) {
        return error_refuse(err, CAUSE_PROTECTED,
                            "version %" PRId64 " of %s is pinned. To purge it, first run: "
                            "tfledger unpin %s %" PRId64,
                            request->version, request->name->text, name_as_word(request->name).text,
                            request->version);
    }
    /* Also for a refusal, whose purge would bury the doubt under a newer event. */
    return retention_check_pins(retention, request->name, err);
}

/* Leaves the outcome's event 0 unless the body is gone, and an event vouches for that. */
static enum status find_event(struct purge *purge, struct error *err)
{
    int64_t number = doc_number(entry_purge_note(&purge->target), "event", 0);
    SCOPED(entry) event = {0};
    enum status status =
        number <= 0 ? ST_OK
                    : journal_read(purge->ledger->journals, events_of(purge->request->name).text,
                                   number, &event, err);

    purge->outcome->event = removal_covers(&event, &purge->target) ? number : 0;
    return status;
}

static enum status make_purge(void *self, const struct retention *retention, json_t **fields,
                              struct error *err)
{
    struct purge *purge = self;
    const struct purge_request *request = purge->request;
    enum status status = read_target(purge, err);

    if (status == ST_OK) {
        status = find_event(purge, err);
    }
    if (status != ST_OK || purge->outcome->event != 0) {
        return status;
    }
    status = check_not_pinned(request, retention, err);
    if (status == ST_OK) {
        *fields = retention_record(retention, KIND_PURGE, &request->actor, request->reason);
        doc_set_number(*fields, request->refusal != 0 ? "refusal" : "of_version",
                       purge->target.number);
        json_object_set(*fields, "copies", purge->outcome->copies);
    }
    return status;
}

static enum status survey(struct purge *purge, struct error *err)
{
    const struct purge_request *request = purge->request;
    SCOPED(retention) retention = {0};
    SCOPED(entry) run = {0};
    enum status status = read_target(purge, err);

    if (status == ST_OK) {
        status = journal_head(purge->ledger->journals, runs_of(request->name).text, &run, err);
        purge->outcome->has_runs = run.number > 0;
    }
    if (status == ST_OK) {
        status = check_not_head(purge, err);
    }
    if (status == ST_OK) {
        status = retention_load_newest(purge->ledger, request->name, &retention, err);
    }
    if (status == ST_OK) {
        status = check_not_pinned(request, &retention, err);
    }
    if (status == ST_OK) {
        status = find_event(purge, err);
    }
    return status == ST_OK ? copies_find(purge->ledger, request->name, &purge->target,
                                         &purge->outcome->copies, err)
                           : status;
}

/* Success is what the store shows, not what was sent to it. */
static enum status confirm(struct purge *purge, struct error *err)
{
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;
    enum status status =
        journal_read_whole(purge->ledger->journals, doc_text(purge->target.record, "journal", ""),
                           purge->target.number, &entry, &body, err);

    if (status == ST_OK) {
        return error_set(err, ST_UNSURE, "the store still gives the body. Run the purge again");
    }
    return status == ST_REFUSED && err->cause == CAUSE_PURGED
               ? ST_OK
               : error_wrap(err, status, "confirm the purge");
}

enum status ledger_purge(struct ledger *ledger, const struct purge_request *request,
                         struct purge_outcome *outcome, struct error *err)
{
    SCOPED(purge) purge = {.ledger = ledger, .request = request, .outcome = outcome};
    SCOPED(server_lock) server_lock = {0};
    int64_t appended = 0;

    if (request->dry_run) {
        return survey(&purge, err);
    }
    /* The lock keeps a rollback from making a copy that the survey would miss. */
    enum status status = server_lock_init(&server_lock, ledger, request->name, &request->actor,
                                          kind_table[KIND_PURGE].name, err);
    if (status == ST_OK) {
        status = survey(&purge, err);
    }
    if (status == ST_OK) {
        status = retention_append(ledger, request->name, make_purge, &purge, &appended, err);
    }
    if (appended != 0) {
        outcome->event = appended;
    }
    return status == ST_OK ? confirm(&purge, err) : status;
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
