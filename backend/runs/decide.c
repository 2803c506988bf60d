/* What people decide about a run. */
#include <inttypes.h>

#include "backend/runs/drop.h"
#include "backend/runs/queue.h"
#include "backend/runs/settle.h"
#include "backend/runs/view.h"
#include "base/revision.h"
#include "base/text.h"

static const struct {
    enum kind kind;
    const char *done;
    const char *by; /* The member that names who did it. */
    enum run_status result;
} decisions[] = {
    [RUN_CONFIRM] = {KIND_RUN_CONFIRM, "confirmed", "confirmed_by", STATUS_NONE},
    [RUN_DISCARD] = {KIND_RUN_DISCARD, "discarded", "ended_by", STATUS_DISCARDED},
    [RUN_CANCEL] = {KIND_RUN_CANCEL, "canceled", "ended_by", STATUS_CANCELED},
};

/* A token from `terraform login` has its person's name as its actor. */
bool run_takes_approval_from(const json_t *run, const struct caller *caller)
{
    return !doc_flag(run, "separate_approver") ||
           (!text_equals(doc_text(run, "started_by", NULL), caller->actor) &&
            !text_equals(doc_text(run, "uploaded_by", NULL), caller->actor));
}

/* A plan never changes, so what a decision does depends on the status alone. */
struct revision run_revision(const json_t *run)
{
    return revision_of(json_object_get(run, "status"));
}

static bool is_repeat(const json_t *run, enum run_decision decision, const struct caller *caller)
{
    if (decision == RUN_CANCEL && run_is_working(run) && doc_flag(run_own(run), "stopping")) {
        return true;
    }
    if (!text_equals(doc_text(run, decisions[decision].by, NULL), caller->actor)) {
        return false;
    }
    return decision == RUN_CONFIRM || run_status(run) == decisions[decision].result;
}

static enum status refuse_status(const struct book *book, const json_t *run,
                                 enum run_decision decision, struct error *err)
{
    const char *detail = doc_text(run, "detail", NULL);
    const char *next_step = run_waits(run)     ? "Discard it instead"
                            : run_is_open(run) ? "Wait for it, or cancel it"
                                               : "Start a new run";

    return error_refuse(err, CAUSE_RUN_CONFLICT,
                        "run %" PRId64 " of %s is %s, and cannot be %s%s %s", run_number(run),
                        book->name->text, doc_text(run, "status", ""), decisions[decision].done,
                        detail != NULL ? ":" : ".", detail != NULL ? detail : next_step);
}

static enum status check_approver(const struct book *book, json_t *run, const struct caller *caller,
                                  struct error *err)
{
    json_auto_t *workspace = NULL;
    enum status status = runs_workspace(book->runs, book->name, &workspace, NULL, err);

    if (doc_flag(workspace, "separate_approver")) {
        run_require_approver(run);
    }
    if (status == ST_OK && !run_takes_approval_from(run, caller)) {
        bool started = text_equals(doc_text(run, "started_by", NULL), caller->actor);

        return error_refuse(err, CAUSE_FORBIDDEN,
                            "%s %s this run, and in %s somebody else must approve it. Have "
                            "them confirm run %" PRId64 " on the page",
                            caller->actor, started ? "started" : "uploaded the configuration of",
                            book->name->text, run_number(run));
    }
    return status;
}

static enum status decide(struct book *book, json_t *run, enum run_decision decision,
                          struct run_asker asker, const char *reason, struct error *err)
{
    if (is_repeat(run, decision, asker.caller)) {
        return ST_OK;
    }
    if (revision_check(asker.actor->revision, run_revision(run), "the run's status", err) !=
        ST_OK) {
        return ST_REFUSED;
    }
    if (!run_allows(run, (enum run_event)decision)) {
        return refuse_status(book, run, decision, err);
    }
    if (decision == RUN_CONFIRM) {
        enum status status = check_approver(book, run, asker.caller, err);

        if (status != ST_OK) {
            return status;
        }
        doc_set_time(run, "confirmed_at", runs_now_ms(book->runs));
        if (!run_has_lock(run)) {
            doc_set_number(run_own(run), "place", book_next_entry(book));
        }
    }
    doc_set_text(run, decisions[decision].by, asker.caller->actor);
    return settle_advance(book, run, (enum run_event)decision,
                          record_new(decisions[decision].kind, asker.actor, reason), err);
}

enum status runs_decide(struct runs *runs, const struct name *name, int64_t number,
                        enum run_decision decision, struct run_asker asker, const char *reason,
                        json_t **run, struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(book) book = {0};
        json_auto_t *found = NULL;

        /* Stopping a run must not depend on the lock service. */
        status = (decision == RUN_CONFIRM ? settle_and_find : book_fetch)(&book, runs, name, number,
                                                                          &found, err);
        if (status == ST_OK) {
            status = decide(&book, found, decision, asker, reason, err);
        }
        if (status == ST_OK) {
            *run = view_run(&book, found);
        }
    }
    if (status == ST_OK && decision == RUN_CONFIRM) {
        queue_ring(runs, name);
    }
    return status;
}

static enum status purge(struct book *book, json_t *run, const struct actor *actor,
                         const char *reason, struct error *err)
{
    if (revision_check(actor->revision, run_revision(run), "the run's status", err) != ST_OK) {
        return ST_REFUSED;
    }
    for (size_t i = 0; i < json_array_size(book->open); i++) {
        const json_t *open = json_array_get(book->open, i);

        if (doc_number(run_own(open), "upload", 0) == doc_number(run_own(run), "upload", 0)) {
            return error_refuse(err, CAUSE_PROTECTED,
                                "run %" PRId64 " of %s is open, and needs what would go. Discard "
                                "or cancel it first",
                                run_number(open), book->name->text);
        }
    }
    json_t *fields = record_new(KIND_RUN_PURGE, actor, reason);

    drop_order(fields, run, true);
    return drop_record(book, fields, run, err);
}

enum status runs_purge(struct runs *runs, const struct name *name, int64_t number,
                       const struct actor *actor, const char *reason, json_t **run,
                       struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(book) book = {0};
        json_auto_t *found = NULL;

        status = book_fetch(&book, runs, name, number, &found, err);
        if (status == ST_OK) {
            status = purge(&book, found, actor, reason, err);
        }
        if (status == ST_OK) {
            *run = view_run(&book, found);
        }
    }
    return status;
}
