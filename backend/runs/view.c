#include "backend/runs/view.h"

#include <inttypes.h>

#include "backend/runs/files.h"
#include "backend/runs/ids.h"
#include "backend/runs/run_lock.h"
#include "backend/runs/settle.h"

json_t *view_run(const struct book *book, const json_t *run)
{
    json_t *view = json_deep_copy(run);
    int64_t expiry_ms = run_expiry_ms(run, &book->runs->limits);

    json_object_del(view, "own");
    doc_set_text(view, "id", cloud_id_of("run", run_number(run), book->name).text);
    doc_set_text(view, "workspace", book->name->text);
    doc_set_text(view, "plan_status", run_phase_status(run, PHASE_PLAN));
    doc_set_text(view, "apply_status", run_phase_status(run, PHASE_APPLY));
    doc_set_flag(view, "has_plan", files_entry(run, FORM_JSON) != 0);
    doc_set_flag(view, "canceling", run_is_working(run) && doc_flag(run_own(run), "stopping"));
    doc_copy_member(view, run_own(run), "configuration");
    if (expiry_ms != 0) {
        doc_set_time(view, "expires", expiry_ms);
    }
    json_object_set_new(
        view, "may",
        json_pack("{sb sb sb}", "confirm", run_allows(run, ON_CONFIRM), "discard",
                  run_allows(run, ON_DISCARD), "cancel",
                  run_allows(run, ON_CANCEL) && !doc_flag(run_own(run), "stopping")));
    return view;
}

enum status runs_get(struct runs *runs, const struct name *name, int64_t number, json_t **run,
                     struct error *err)
{
    SCOPED(book) book = {0};
    json_auto_t *found = NULL;
    json_auto_t *versions = NULL;
    enum status status = settle_and_find(&book, runs, name, number, &found, err);

    if (status == ST_OK && run_status(found) == STATUS_APPLYING) {
        status = run_lock_versions(&book, found, &versions, err);
        json_object_set(found, "versions", versions);
    }
    if (status == ST_OK) {
        *run = view_run(&book, found);
    }
    return status;
}

enum status runs_list(struct runs *runs, const struct name *name, int64_t below, json_t **list,
                      int64_t *next, struct error *err)
{
    SCOPED(book) book = {0};
    json_auto_t *rows = json_array();
    enum status status = book_read(&book, runs, name, err);
    int64_t number = below > 0 && below <= book_count(&book) ? below - 1 : book_count(&book);

    for (; status == ST_OK && number > 0 && json_array_size(rows) < RUNS_PAGE_ROWS; number--) {
        json_auto_t *run = NULL;

        status = book_find(&book, number, &run, err);
        if (status == ST_OK) {
            json_array_append_new(rows, view_run(&book, run));
        }
    }
    if (status == ST_OK) {
        *list = json_incref(rows);
        *next = number > 0 ? number + 1 : 0;
    }
    return status;
}

enum status runs_list_open(struct runs *runs, const struct name *name, json_t **list,
                           struct error *err)
{
    SCOPED(book) book = {0};
    enum status status = book_read(&book, runs, name, err);

    if (status == ST_OK) {
        *list = json_array();
        for (size_t i = json_array_size(book.open); i > 0; i--) {
            json_array_append_new(*list, view_run(&book, json_array_get(book.open, i - 1)));
        }
    }
    return status;
}

enum status runs_current(struct runs *runs, const struct name *name, int64_t *number,
                         struct error *err)
{
    SCOPED(book) book = {0};
    enum status status = book_read(&book, runs, name, err);

    if (status == ST_OK) {
        *number = run_number(book_turn(&book));
    }
    return status;
}

static json_t *view_configuration(const struct configuration *configuration)
{
    json_t *view = json_object();

    doc_set_number(view, "number", configuration->number);
    doc_set_text(view, "uploaded_by", configuration->actor);
    doc_set_time(view, "time", configuration->time_ms);
    doc_set_text(view, "uploaded_for",
                 run_kind_name(configuration->speculative   ? RUN_PLAN
                               : configuration->provisional ? RUN_SAVED
                                                            : RUN_APPLY));
    return view;
}

enum status runs_offer_configurations(struct runs *runs, const struct name *name, json_t **offer,
                                      struct error *err)
{
    static const char *const keys[] = {"last", "applied"};
    int64_t numbers[COUNT_OF(keys)] = {0};
    SCOPED(book) book = {0};
    json_auto_t *workspace = NULL;
    json_auto_t *found = json_object();
    enum status status = runs_workspace(runs, name, &workspace, NULL, err);

    if (status == ST_OK) {
        status = files_last_uploaded(runs, name, &numbers[0], err);
    }
    if (status == ST_OK) {
        status = book_read(&book, runs, name, err);
        numbers[1] = book_applied_configuration(&book);
    }
    for (size_t i = 0; status == ST_OK && i < COUNT_OF(keys); i++) {
        struct configuration configuration = {0};

        if (numbers[i] != 0) {
            status = runs_get_configuration(runs, name, numbers[i], &configuration, err);
        }
        json_object_set_new(found, keys[i],
                            files_belong_to(&configuration, workspace)
                                ? view_configuration(&configuration)
                                : json_null());
    }
    if (status == ST_OK) {
        *offer = json_incref(found);
    }
    return status;
}

enum status runs_read_plan(struct runs *runs, const struct name *name, int64_t number,
                           enum plan_form form, struct body **body, struct error *err)
{
    SCOPED(book) book = {0};
    json_auto_t *run = NULL;
    enum status status = book_fetch(&book, runs, name, number, &run, err);

    if (status != ST_OK) {
        return status;
    }
    int64_t entry = files_entry(run, form == PLAN_JSON ? FORM_JSON : FORM_REDACTED);
    if (entry == 0) {
        return error_refuse(err, CAUSE_NO_RUN,
                            "run %" PRId64 " of %s has no plan in that form. See its log", number,
                            name->text);
    }
    return records_read_body(runs, run_files_of(name).text, entry, body, err);
}
