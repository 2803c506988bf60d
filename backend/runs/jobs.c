#include "backend/runs/jobs.h"

#include "backend/journal/removal.h"
#include "backend/runs/drop.h"
#include "backend/runs/files.h"
#include "backend/runs/logs.h"
#include "backend/runs/settle.h"
#include "base/text.h"

enum {
    DETAIL_SIZE = 1024
};

static bool is_own(const struct job *job, const json_t *claimed)
{
    const char *token = doc_text(claimed, "token_sha256", NULL);

    return text_equals(doc_text(claimed, "actor", NULL), job->caller->actor) &&
           (token == NULL || text_equals(token, sha256_to_hex(job->caller->token_hash).text));
}

static enum status refuse_lost(const json_t *run, struct error *err)
{
    const char *detail = doc_text(run, "detail", NULL);

    return error_refuse(err, CAUSE_JOB_LOST, "this job has ended, and its run is %s%s%s",
                        doc_text(run, "status", ""), detail != NULL ? ": " : "",
                        detail != NULL ? detail : "");
}

/* `run` is filled for a job that is lost, too. */
static enum status find(const struct job *job, struct book *book, json_t **run, struct error *err)
{
    enum status status = book_fetch(book, job->runs, job->name, job->number, run, err);

    if (status != ST_OK && status != ST_REFUSED) {
        return status;
    }
    if (!is_own(job, run_job(*run, job->phase))) {
        return error_refuse(err, CAUSE_JOB_LOST,
                            "%s has not claimed such a job. Take the id from a claim's answer",
                            job->caller->actor);
    }
    return run_phase_is_over(*run, job->phase) ? refuse_lost(*run, err) : ST_OK;
}

enum status job_read_bundle(const struct job *job, struct body **body, struct error *err)
{
    SCOPED(book) book = {0};
    json_auto_t *run = NULL;
    enum status status = find(job, &book, &run, err);

    if (status != ST_OK) {
        return status;
    }
    int64_t entry = job->phase == PHASE_PLAN ? doc_number(run_own(run), "upload", 0)
                                             : files_entry(run, FORM_BUNDLE);
    return records_read_body(job->runs, run_files_of(job->name).text, entry, body, err);
}

/* The run may have ended, and been purged, while its piece was on the way. */
static enum status check_piece(const struct job *job, struct book *book, int64_t entry,
                               struct error *err)
{
    enum status status = book_confirm(book, err);

    if (status != ST_EXISTS) {
        return status;
    }
    status = book_read(book, job->runs, job->name, err);
    return status == ST_OK ? drop_late(book, job->number, run_logs_of(job->name), entry, err)
                           : status;
}

enum status job_add_log(const struct job *job, int64_t offset, struct span bytes, int64_t *received,
                        bool *stop, struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(entry) head = {0};
        SCOPED(book) book = {0};
        json_auto_t *run = NULL;
        int64_t piece = 0;

        status = journal_head(job->runs->journals, run_logs_of(job->name).text, &head, err);
        if (status == ST_OK) {
            status = find(job, &book, &run, err);
        }
        if (status == ST_OK) {
            status = logs_append(&book, &head, run, offset, bytes, received, &piece, err);
        }
        if (status == ST_OK && piece != 0) {
            status = check_piece(job, &book, piece, err);
        }
        *stop = doc_flag(run_own(run), "stopping");
    }
    return status;
}

static enum status store_file(const struct upload_target *target, struct body *body,
                              struct error *err)
{
    json_t *fields = json_pack("{ss sI ss}", "kind", "file", "run", (json_int_t)target->number,
                               "form", target->form);
    SCOPED(book) book = {0};
    json_auto_t *run = NULL;
    int64_t entry = 0;

    if (text_equals(target->form, FORM_BUNDLE)) {
        doc_set_flag(fields, DROP_MARK, true);
    }
    enum status status = files_append(target->runs, &target->name, fields, body, &entry, err);
    if (status == ST_OK) {
        status = book_fetch(&book, target->runs, &target->name, target->number, &run, err);
    }
    if (status != ST_OK || !run_phase_is_over(run, PHASE_PLAN)) {
        return status;
    }
    status = drop_late(&book, target->number, run_files_of(&target->name), entry, err);
    return status == ST_OK ? refuse_lost(run, err) : status;
}

enum status job_open_file(const struct job *job, const char *form, struct body_sink *sink,
                          struct error *err)
{
    static const char *const forms[] = {FORM_BUNDLE, FORM_JSON, FORM_REDACTED};
    struct upload_target target = {job->runs, *job->name,      job->number,
                                   NULL,      "max_plan_size", job->runs->limits.bundle_bytes,
                                   store_file};
    SCOPED(book) book = {0};
    json_auto_t *run = NULL;
    enum status status = find(job, &book, &run, err);

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        target.form = text_equals(form, forms[i]) ? forms[i] : target.form;
    }
    if (status == ST_OK && (target.form == NULL || job->phase != PHASE_PLAN)) {
        return error_set(err, ST_INVALID, "only a plan has files: bundle, json and redacted");
    }
    if (status == ST_OK) {
        files_open_sink(&target, sink);
    }
    return status;
}

static enum status read_outcome(const json_t *report, enum run_event *event, struct error *err)
{
    const char *outcome = doc_text(report, "outcome", NULL);

    *event = text_equals(outcome, "finished")   ? ON_SUCCESS
             : text_equals(outcome, "canceled") ? ON_STOPPED
                                                : ON_FAILURE;
    return *event != ON_FAILURE || text_equals(outcome, "errored")
               ? ST_OK
               : error_set(err, ST_INVALID, "outcome must be finished, errored or canceled");
}

static void note_changes(json_t *run, const json_t *report)
{
    static const char *const kinds[] = {"add", "change", "destroy", "import"};
    json_t *changes = json_object();

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        int64_t count = doc_number(json_object_get(report, "changes"), kinds[i], 0);

        doc_set_number(changes, kinds[i], count > 0 ? count : 0);
    }
    json_object_set_new(run, "changes", changes);
    doc_set_flag(run, "has_changes", doc_flag(report, "has_changes"));
}

static void note_detail(json_t *run, const json_t *report)
{
    SCOPED(buf) printable = {0};
    char detail[DETAIL_SIZE];

    text_add_printable(&printable, span_of(doc_text(report, "detail", "")));
    text_copy(detail, sizeof(detail), printable.data);
    if (detail[0] != '\0' && doc_text(run, "detail", NULL) == NULL) {
        doc_set_text(run, "detail", detail);
    }
}

static enum status check_bundle(const struct book *book, json_t *run, enum run_event *event,
                                struct error *err)
{
    json_auto_t *files = NULL;
    enum status status = files_of_run(book, run, &files, err);

    json_object_set(run_own(run), "files", files);
    if (status == ST_OK && files_entry(run, FORM_BUNDLE) == 0) {
        doc_set_text(run, "detail", "its agent uploaded no plan to apply. See the agent's log");
        *event = ON_FAILURE;
    }
    return status;
}

/* Settings that cannot be trusted may have the rule, and must not keep a plan from ending. */
static enum status check_auto_apply(const struct book *book, json_t *run, struct error *err)
{
    json_auto_t *workspace = NULL;
    enum status status = runs_workspace(book->runs, book->name, &workspace, NULL, err);

    if (status == ST_DAMAGED || status == ST_REFUSED) {
        doc_set_flag(run, "auto_apply", false);
        return ST_OK;
    }
    if (doc_flag(workspace, "separate_approver")) {
        run_require_approver(run);
    }
    return status;
}

static enum status finish(struct book *book, json_t *run, const struct actor *actor,
                          const json_t *report, struct error *err)
{
    enum run_event event = ON_FAILURE;
    enum status status = read_outcome(report, &event, err);

    if (event != ON_SUCCESS) {
        note_detail(run, report);
    } else if (run_phase(run) == PHASE_APPLY) {
        /* It was too late to stop it. */
        json_object_del(run, "detail");
        json_object_del(run, "ended_by");
    } else {
        note_changes(run, report);
        if (doc_flag(run, "has_changes") && !run_is(run, RUN_PLAN)) {
            status = check_bundle(book, run, &event, err);
        }
        if (status == ST_OK && doc_flag(run, "auto_apply")) {
            status = check_auto_apply(book, run, err);
        }
    }
    doc_set_flag(run_job(run, run_phase(run)), "reported", true);
    return status == ST_OK
               ? settle_advance(book, run, event, record_new(KIND_RUN_STEP, actor, NULL), err)
               : status;
}

enum status job_finish(const struct job *job, const struct actor *actor, const json_t *report,
                       struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(book) book = {0};
        json_auto_t *run = NULL;

        status = find(job, &book, &run, err);
        if (status == ST_OK) {
            status = finish(&book, run, actor, report, err);
        } else if (status == ST_REFUSED && is_own(job, run_job(run, job->phase)) &&
                   doc_flag(run_job(run, job->phase), "reported")) {
            return ST_OK;
        }
    }
    return status;
}
