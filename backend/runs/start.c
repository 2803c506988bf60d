/* What may start a run, and the run that it starts. */
#include <string.h>

#include "backend/auth/tokens.h"
#include "backend/ledger/lock/locking.h"
#include "backend/runs/files.h"
#include "backend/runs/ids.h"
#include "backend/runs/queue.h"
#include "backend/runs/settle.h"
#include "backend/runs/view.h"
#include "base/text.h"

enum {
    TEXT_MAX_BYTES = 1024,
    ADDRESSES_MAX = 200,
    REPEAT_WITHIN_RUNS = RUNS_PAGE_ROWS,
};

static bool is_line(const char *text)
{
    return text != NULL && strlen(text) <= TEXT_MAX_BYTES && text_is_plain(span_of(text));
}

static bool is_list(const json_t *list)
{
    return list == NULL || json_is_null(list) || json_is_array(list);
}

static enum status check_addresses(const json_t *list, const char *what, struct error *err)
{
    bool valid = is_list(list) && json_array_size(list) <= ADDRESSES_MAX;

    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        const char *address = json_string_value(json_array_get(list, i));

        valid = is_line(address) && address[0] != '\0' && address[0] != '-';
    }
    return valid ? ST_OK
                 : error_set(err, ST_INVALID,
                             "%s takes up to %d addresses, such as random_pet.name, each without "
                             "control characters",
                             what, ADDRESSES_MAX);
}

/* Terraform's identifiers may have letters of any script. */
static bool is_variable_name(const char *key)
{
    if (!is_line(key) || strchr("-0123456789", key[0]) != NULL) {
        return false;
    }
    for (; *key != '\0'; key++) {
        if ((unsigned char)*key < 0x80 &&
            strchr("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-", *key) ==
                NULL) {
            return false;
        }
    }
    return true;
}

static enum status check_variables(const json_t *list, struct error *err)
{
    bool valid = is_list(list);

    for (size_t i = 0; valid && i < json_array_size(list); i++) {
        const json_t *variable = json_array_get(list, i);

        valid = is_variable_name(doc_text(variable, "key", NULL)) &&
                doc_text(variable, "value", NULL) != NULL;
    }
    return valid ? ST_OK
                 : error_set(err, ST_INVALID,
                             "each variable needs a `key` that is an identifier, and a `value` "
                             "that is a string of HCL");
}

static enum status check_request(const struct run_request *request, struct error *err)
{
    if (check_addresses(request->targets, "-target", err) != ST_OK ||
        check_addresses(request->replace, "-replace", err) != ST_OK ||
        check_variables(request->variables, err) != ST_OK) {
        return ST_INVALID;
    }
    if ((request->message != NULL && !is_line(request->message)) ||
        (request->request_id != NULL && !is_line(request->request_id))) {
        return error_set(err, ST_INVALID,
                         "a run's message, and a request's id, are one line of at most %d bytes",
                         TEXT_MAX_BYTES);
    }
    /* The first would read as a pattern in its token's grant. */
    if (strchr(request->name->text, '*') != NULL ||
        lock_id_check(cloud_id_of("run", ENTRY_NUMBER_MAX, request->name).text, err) != ST_OK) {
        return error_set(err, ST_INVALID,
                         "a workspace with runs needs a name of at most 180 bytes, without an "
                         "asterisk. Use another workspace");
    }
    return ST_OK;
}

static enum status check_workspace(const struct run_request *request, const json_t *workspace,
                                   struct error *err)
{
    if (!text_equals(doc_text(workspace, "mode", NULL), "remote")) {
        return error_refuse(err, CAUSE_RUN_CONFLICT,
                            "%s runs on its clients' machines. To change that, run: tfledger "
                            "workspace set %s --mode remote",
                            request->name->text, name_as_word(request->name).text);
    }
    if (request->auto_apply && request->kind == RUN_APPLY &&
        doc_flag(workspace, "separate_approver")) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "in %s, somebody other than who starts a run must approve it. Run it "
                            "without -auto-approve, and have them confirm it on the page",
                            request->name->text);
    }
    return ST_OK;
}

static bool has_own_upload(const struct run_request *request)
{
    return request->configuration != 0 && !request->reuses;
}

/* Empty if nothing tells a repeat from a new request. */
static struct sha256_hex request_digest(const struct run_request *request)
{
    if (request->request_id == NULL && !has_own_upload(request)) {
        return (struct sha256_hex){""};
    }
    SCOPED_FREE char *text = mem_printf("%s\n%s\n%s", request->asker.caller->actor,
                                        number_key(request->configuration).text,
                                        request->request_id != NULL ? request->request_id : "");
    return sha256_to_hex(sha256_of(span_of(text)));
}

static enum status find_repeat(const struct book *book, const struct run_request *request,
                               json_t **run, struct error *err)
{
    struct sha256_hex digest = request_digest(request);
    int64_t count = digest.text[0] == '\0' ? 0 : book_count(book);
    enum status status = ST_OK;

    for (int64_t number = count;
         status == ST_OK && *run == NULL && number > 0 && number > count - REPEAT_WITHIN_RUNS;
         number--) {
        json_auto_t *earlier = NULL;

        status = book_find(book, number, &earlier, err);
        if (text_equals(doc_text(run_own(earlier), "request", NULL), digest.text)) {
            *run = json_incref(earlier);
        }
    }
    return status == ST_DAMAGED ? ST_OK : status;
}

static json_t *copy_list(const json_t *list)
{
    return json_is_array(list) ? json_deep_copy(list) : json_array();
}

struct source {
    struct configuration configuration;
    int64_t upload;
};

static json_t *describe(const struct book *book, const struct run_request *request,
                        const json_t *workspace, const struct source *source)
{
    json_t *run = json_pack("{sI}", "number", (json_int_t)book_count(book) + 1);
    json_t *own = json_object();

    doc_set_text(run, "trigger", request->trigger);
    doc_set_text(run, "kind", run_kind_name(request->kind));
    doc_set_flag(run, "destroy", request->destroy);
    doc_set_flag(run, "refresh", !request->skip_refresh);
    doc_set_flag(run, "refresh_only", request->refresh_only);
    json_object_set_new(run, "targets", copy_list(request->targets));
    json_object_set_new(run, "replace", copy_list(request->replace));
    doc_set_flag(run, "auto_apply", request->auto_apply && request->kind == RUN_APPLY);
    doc_set_flag(run, "separate_approver", doc_flag(workspace, "separate_approver"));
    doc_set_text(run, "message", request->message != NULL ? request->message : "");
    doc_set_text(run, "started_by", request->asker.caller->actor);
    doc_set_text(run, "uploaded_by", source->configuration.actor);
    doc_set_flag(run, "has_changes", false);
    json_object_set_new(run, "versions", json_array());
    json_object_set_new(run, "own", own);
    doc_set_number(own, "workspace", doc_number(workspace, "created_at", 0));
    doc_set_number(own, "configuration", request->configuration);
    doc_set_number(own, "upload", source->upload);
    doc_set_number(own, "start", book_next_entry(book));
    doc_set_number(own, "place", book_next_entry(book));
    run_begin(run, runs_now_ms(book->runs));
    return run;
}

static struct body *inputs_of(const struct run_request *request)
{
    json_auto_t *variables = json_array();
    SCOPED(buf) key = {0};

    for (size_t i = 0; i < json_array_size(request->variables); i++) {
        const json_t *given = json_array_get(request->variables, i);

        json_array_append_new(variables,
                              json_pack("{ss ss ss sb sb}", "key", doc_text(given, "key", ""),
                                        "value", doc_text(given, "value", ""), "category",
                                        "terraform", "hcl", true, "sensitive", false));
    }
    tokens_add_secret(&key);

    json_auto_t *inputs = json_pack("{ss sO}", "key", key.data, "variables", variables);
    return body_of_document(inputs);
}

/* Fills in what the request leaves to its configuration. */
static enum status resolve(const struct book *book, const json_t *workspace,
                           struct run_request *request, struct source *source, struct error *err)
{
    struct configuration *configuration = &source->configuration;
    SCOPED(entry) stored = {0};
    bool is_own = has_own_upload(request);
    bool is_named = request->configuration != 0;
    enum status status =
        is_named ? ST_OK
                 : files_last_uploaded(book->runs, book->name, &request->configuration, err);

    if (status == ST_OK && request->configuration != 0) {
        status = files_find_configuration(book->runs, book->name, request->configuration,
                                          configuration, &source->upload, err);
    }
    if (status == ST_OK && !files_belong_to(configuration, workspace)) {
        return is_named ? error_refuse(err, CAUSE_NO_RUN,
                                       "that configuration was for an earlier %s, which was "
                                       "deleted. Upload it again",
                                       book->name->text)
                        : error_refuse(
                              err, CAUSE_RUN_CONFLICT,
                              "no configuration has been uploaded to %s yet. Run `terraform plan` "
                              "or `terraform apply` in its folder first",
                              book->name->text);
    }
    if (status == ST_OK && !configuration->uploaded) {
        return error_refuse(err, CAUSE_RUN_CONFLICT,
                            "the configuration has not been uploaded. Run the command again");
    }
    if (status == ST_OK) {
        status = journal_read(book->runs->journals, run_files_of(book->name).text, source->upload,
                              &stored, err);
    }
    if (status == ST_OK && entry_check_kept(&stored, err) != ST_OK) {
        return error_refuse(
            err, CAUSE_PURGED,
            "the configuration was purged. Run `terraform apply` in its folder to upload it again");
    }
    if (status == ST_OK && is_own && configuration->speculative) {
        request->kind = RUN_PLAN;
    }
    return status;
}

static enum status start(struct book *book, const struct run_request *asked, json_t **run,
                         struct error *err)
{
    struct run_request request = *asked;
    json_auto_t *workspace = NULL;
    struct source source = {0};
    enum status status = runs_workspace(book->runs, book->name, &workspace, NULL, err);

    if (status == ST_OK) {
        status = resolve(book, workspace, &request, &source, err);
    }
    if (status == ST_OK) {
        status = check_workspace(&request, workspace, err);
    }
    if (status == ST_OK && json_array_size(book->open) >= OPEN_RUNS_MAX) {
        return error_refuse(err, CAUSE_RUN_CONFLICT,
                            "%s has %d open runs, which is the limit. Discard some: tfledger runs "
                            "%s lists them",
                            book->name->text, OPEN_RUNS_MAX, name_as_word(book->name).text);
    }
    if (status == ST_OK) {
        status = queue_enlist(book->runs, book->name, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *started = describe(book, &request, workspace, &source);
    SCOPED_BODY *inputs = inputs_of(&request);

    doc_set_text(run_own(started), "request", request_digest(asked).text);
    status = settle_write(book, record_new(KIND_RUN_START, request.asker.actor, request.message),
                          started, inputs, err);
    *run = status == ST_OK ? json_incref(started) : NULL;
    return status;
}

enum status runs_start(struct runs *runs, const struct run_request *request, json_t **run,
                       struct error *err)
{
    SCOPED(book) book = {0};
    json_auto_t *started = NULL;
    enum status status = check_request(request, err);

    for (bool again = status == ST_OK; again; again = status == ST_EXISTS) {
        status = book_read(&book, runs, request->name, err);
        if (status == ST_OK) {
            status = find_repeat(&book, request, &started, err);
        }
        if (status == ST_OK && started == NULL) {
            status = start(&book, request, &started, err);
        }
    }
    if (status == ST_OK) {
        queue_ring(runs, request->name);
        *run = view_run(&book, started);
    }
    return status;
}
