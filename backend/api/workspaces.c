/* The settings of workspaces under /v1, for the command line and the page. */
#include "backend/workspaces/workspaces.h"
#include "backend/api/access.h"
#include "backend/api/reads.h"
#include "backend/api/runs.h"
#include "backend/api/unmatched.h"
#include "backend/ledger/read.h"
#include "backend/ledger/recover/rename.h"
#include "backend/ledger/retention/purge.h"
#include "backend/runs/git/git.h"
#include "base/text.h"

static bool has_runs(const struct exchange *exchange)
{
    return exchange->options->runs != NULL;
}

/* A workspace's settings, with its variables but not their values. `git_notes` is for git_status.
 */
static json_t *view_of(const struct exchange *exchange, const struct workspace *workspace,
                       json_t *git_notes)
{
    json_t *view = json_pack("{ss}", "name", workspace->name.text);

    json_object_update_new(view, json_deep_copy(workspace->settings.json));
    doc_set_text(view, "revision", workspace_revision(workspace).text);
    doc_set_text(view, "own_mode", workspace_own_mode(workspace));
    json_object_set_new(view, "runs", json_boolean(has_runs(exchange)));
    field_put_flag(view, "has_forge_token", workspace->row.has_forge_token);
    field_put_flag(view, "doubted", workspace->doubted != 0);
    if (has_runs(exchange) && workspace_is_tied(workspace)) {
        json_object_set_new(view, "git", git_status(exchange->options->git, workspace, git_notes));
    }
    return view;
}

static enum status add_values(const struct exchange *exchange, const struct workspace *workspace,
                              json_t *view, struct error *err)
{
    json_t *variables = NULL;
    enum status status =
        workspaces_variables(exchange->options->workspaces, workspace, &variables, err);

    if (status != ST_OK) {
        return status;
    }
    for (size_t i = 0; i < json_array_size(variables); i++) {
        json_t *variable = json_array_get(variables, i);

        if (variable_decode(variable).sensitive) {
            json_object_del(variable, "value");
        }
    }
    if (json_array_size(variables) > 0) {
        reads_note(exchange, GIVES_VARIABLES, (struct access_row){0});
    }
    json_object_set_new(view, "variables", variables);
    field_put_number_or_zero(view, "variables_at", workspace->row.variables_at);
    return ST_OK;
}

/* Values that cannot be read must not hide the settings, nor make a change seem to have failed. */
static json_t *full_view_of(const struct exchange *exchange, const struct workspace *workspace)
{
    json_auto_t *git_notes = json_object();
    json_t *view = view_of(exchange, workspace, git_notes);
    struct error fault = {0};

    if (workspace_check_trusted(workspace, &fault) != ST_OK) {
        doc_set_text(view, "warning", fault.message);
    }
    if (access_allows(exchange, ACTION_READ, workspace->name.text) &&
        add_values(exchange, workspace, view, &fault) != ST_OK) {
        doc_set_text(view, "warning", fault.message);
    }
    return view;
}

static enum status get_workspace(struct exchange *exchange, struct error *err)
{
    SCOPED(workspace) workspace = {0};
    enum status status =
        workspaces_get(exchange->options->workspaces, &exchange->name, &workspace, err);

    return status == ST_OK ? exchange_reply(exchange, full_view_of(exchange, &workspace)) : status;
}

static struct workspace_request request_of(const struct exchange *exchange)
{
    return (struct workspace_request){
        .name = &exchange->name, .actor = exchange->actor, .grants = &exchange->caller.grants};
}

/* All the body's members but `reason` make up the edit. */
static enum status read_request(struct exchange *exchange, struct workspace_request *request,
                                json_t *edit, struct error *err)
{
    const struct parameter reason = {"reason", .reason = &request->reason};

    json_object_update(edit, exchange->document);
    json_object_del(edit, "reason");
    if (text_equals(doc_text(edit, "mode", NULL), "remote") && !has_runs(exchange)) {
        return error_set(err, ST_INVALID,
                         "this server has runs turned off, so no workspace can be remote, and "
                         "nothing was changed. Start the server with --runs");
    }
    request->edit = edit;
    request->reason = http_request_query(exchange->request, "reason");
    return parameters_read(exchange->document, &reason, 1, err);
}

/* A mistyped key would leave the variable in place, and it may be a secret. */
static enum status check_removal(struct exchange *exchange, const json_t *present,
                                 const json_t *item, struct error *err)
{
    const char *category = doc_text(item, "category", "terraform");
    struct suggestion nearest = {.typed = field_get_text(item, "key")};

    for (size_t i = 0; i < json_array_size(present); i++) {
        const char *key = field_get_text(json_array_get(present, i), "key");

        if (!text_equals(field_get_text(json_array_get(present, i), "category"), category)) {
            continue;
        }
        if (text_equals(key, nearest.typed)) {
            return ST_OK;
        }
        suggestion_offer(&nearest, key);
    }
    error_format(err, CAUSE_NONE, "there is no %s variable %s, so nothing was changed", category,
                 nearest.typed);
    return unmatched_refuse(exchange, CAUSE_NO_VARIABLE, &nearest,
                            "`tfledger workspace show` lists them", err);
}

static enum status check_names(struct exchange *exchange, const struct workspace *before,
                               const json_t *edit, struct error *err)
{
    const json_t *present = before->settings.variables;
    const json_t *items = json_object_get(edit, "variables");
    const json_t *reads = json_object_get(edit, "reads");
    SCOPED(strings) patterns = {0};

    for (size_t i = 0; i < json_array_size(items); i++) {
        if (field_get_flag(json_array_get(items, i), "remove") &&
            check_removal(exchange, present, json_array_get(items, i), err) != ST_OK) {
            return ST_REFUSED;
        }
    }
    for (size_t i = 0; i < json_array_size(reads); i++) {
        strings_add(&patterns, span_of(json_string_value(json_array_get(reads, i))));
    }
    return unmatched_check_patterns(exchange, &patterns, err);
}

static enum status check_repository(const struct exchange *exchange, const struct workspace *before,
                                    json_t *edit, struct error *err)
{
    if (has_runs(exchange)) {
        return git_check_edit(exchange->options->git, before, edit, err);
    }
    return doc_text(edit, "repository", "")[0] == '\0'
               ? ST_OK
               : error_set(err, ST_INVALID,
                           "this server has runs turned off, so no workspace can follow a "
                           "repository, and nothing was changed. Start the server with --runs");
}

/* Only a warning, since a later push may add the path. */
static void warn_of_missing_paths(struct exchange *exchange, const struct workspace *workspace,
                                  const json_t *edit)
{
    static const char *const members[] = {"repository", "branch", "working_directory", "paths"};
    SCOPED(strings) warnings = {0};
    bool is_affected = false;

    for (size_t i = 0; i < COUNT_OF(members); i++) {
        is_affected |= json_object_get(edit, members[i]) != NULL;
    }
    if (is_affected && has_runs(exchange) && workspace_is_tied(workspace)) {
        git_check_paths(exchange->options->git, workspace, &warnings);
    }
    for (size_t i = 0; i < warnings.count; i++) {
        exchange_warn(exchange, "%s", warnings.items[i]);
    }
}

static enum status change_workspace(struct exchange *exchange, struct error *err)
{
    struct workspaces *workspaces = exchange->options->workspaces;
    struct workspace_request request = request_of(exchange);
    json_auto_t *edit = json_object();
    SCOPED(workspace) before = {0};
    SCOPED(workspace) after = {0};
    enum status status = read_request(exchange, &request, edit, err);

    if (status != ST_OK) {
        return status;
    }
    status = workspaces_get(workspaces, &exchange->name, &before, err);
    bool is_new = status == ST_REFUSED && err->cause == CAUSE_NO_WORKSPACE;
    if (status == ST_OK || is_new) {
        status = check_names(exchange, &before, edit, err);
    }
    if (status == ST_OK) {
        status = check_repository(exchange, &before, edit, err);
    }
    if (status == ST_OK) {
        status = workspaces_change(workspaces, &request, &after, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if (is_new) {
        unmatched_note_new_name(exchange);
    }
    if (has_runs(exchange) && (workspace_is_tied(&before) || workspace_is_tied(&after))) {
        git_notice_settings(exchange->options->git);
    }
    if (before.remote && (!after.remote || workspace_is_tied(&before))) {
        runs_review(exchange->options->runs, &exchange->name);
    }
    warn_of_missing_paths(exchange, &after, edit);
    json_t *view = full_view_of(exchange, &after);
    json_object_set_new(view, "created", json_boolean(is_new));
    return exchange_reply(exchange, view);
}

static enum status import_workspace(struct exchange *exchange, struct error *err)
{
    struct workspace_request request = request_of(exchange);
    json_auto_t *report = json_object();
    SCOPED(workspace) changed = {0};
    const struct parameter body[] = {
        {"source", .reason = &request.source},
        {"settings", .json = &request.edit},
        {"reason", .reason = &request.reason},
    };

    if (exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK) {
        return ST_INVALID;
    }
    if (span_of(request.source).len == 0) {
        return error_set(err, ST_INVALID, "give the source that the settings come from");
    }
    request.report = report;

    enum status status = workspaces_change(exchange->options->workspaces, &request, &changed, err);
    return status == ST_OK ? exchange_reply(exchange, json_incref(report)) : status;
}

static enum status accept_damage(struct exchange *exchange, struct error *err)
{
    struct workspace_request request = {.actor = exchange->actor};
    int64_t entry = 0;
    const struct parameter body[] = {{"entry", .number = &entry, .required = true},
                                     {"reason", .reason = &request.reason}};

    if (exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK) {
        return ST_INVALID;
    }
    enum status status =
        workspaces_accept_damage(exchange->options->workspaces, &request, entry, err);
    return status == ST_OK
               ? exchange_reply(exchange, json_pack("{sI}", "accepted", (json_int_t)entry))
               : status;
}

/* The values that a workspace had before its rename are still stored under the old name. Once that
 * name is used again, or if the caller is no admin of it, they are not the caller's to purge. */
static enum status purge_former_name(struct exchange *exchange, struct workspace_request request,
                                     bool dry_run, struct error *err)
{
    SCOPED(entry) head = {0};
    json_auto_t *runs = json_array();
    json_auto_t *report = NULL;
    const char *former = request.name->text;
    struct purge_request of_runs = {request.name, request.actor, request.reason,
                                    .dry_run = dry_run};
    struct quoting_purge quoting = {exchange->ledger, &of_runs, runs, NULL};
    enum status status = ledger_head(exchange->ledger, request.name, &head, err);

    if (status == ST_OK &&
        (head_renamed_to(&head) == NULL || !access_allows(exchange, ACTION_ADMIN, former))) {
        exchange_warn(exchange,
                      "values from before the rename are not covered. An admin of %s purges them "
                      "with: tfledger workspace purge %s",
                      former, name_as_word(request.name).text);
        return ST_OK;
    }
    request.actor.revision = NULL;
    if (status == ST_OK) {
        status = workspaces_purge(exchange->options->workspaces, &request,
                                  (struct values_purge){dry_run, runs_purge_planned_in, &quoting},
                                  &report, err);
    }
    if (status == ST_OK && json_array_size(json_object_get(report, "entries")) > 0) {
        exchange_warn(
            exchange,
            "the purge also covers the values under the former name %s, and %zu of its runs",
            former, json_array_size(runs));
    }
    /* It never had settings under that name. */
    return status == ST_REFUSED && (err->cause == CAUSE_RENAMED || err->cause == CAUSE_NO_WORKSPACE)
               ? ST_OK
               : status;
}

static enum status purge_former_names(struct exchange *exchange, struct workspace_request request,
                                      bool dry_run, struct error *err)
{
    SCOPED(strings) names = {0};
    struct name former;
    enum status status = ledger_former_names(exchange->ledger, &exchange->name, &names, err);

    request.name = &former;
    for (size_t i = 0; status == ST_OK && i < names.count; i++) {
        status = name_parse(names.items[i], &former, err);
        if (status == ST_OK && workspace_name_fits(former.text)) {
            status = purge_former_name(exchange, request, dry_run, err);
        }
    }
    return status;
}

static enum status purge_workspace(struct exchange *exchange, struct error *err)
{
    struct workspace_request request = request_of(exchange);
    json_t *report = NULL;
    bool dry_run = false;
    const struct parameter body[] = {{"dry_run", .dry_run = &dry_run},
                                     {"reason", .reason = &request.reason}};

    if (exchange_read_body(exchange, body, COUNT_OF(body), err) != ST_OK) {
        return ST_INVALID;
    }
    json_auto_t *runs = json_array();
    struct purge_request of_runs = {request.name, request.actor, request.reason,
                                    .dry_run = dry_run};
    struct quoting_purge quoting = {exchange->ledger, &of_runs, runs, NULL};
    struct values_purge purge = {dry_run, runs_purge_planned_in, &quoting};
    enum status status =
        workspaces_purge(exchange->options->workspaces, &request, purge, &report, err);
    if (status == ST_OK) {
        status = purge_former_names(exchange, request, dry_run, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_object_set(report, "runs", runs);
    json_object_set_new(report, "dry_run", json_boolean(dry_run));
    doc_set_text(report, "warning", ledger_removal_warning(exchange->ledger));
    return exchange_reply(exchange, report);
}

static enum status list_workspaces(struct exchange *exchange, struct error *err)
{
    bool registered_only = text_equals(http_request_query(exchange->request, "registered"), "true");
    struct workspaces_query query = {
        .prefix = http_request_query(exchange->request, "prefix"),
        .index = registered_only ? NULL : exchange->options->index,
        .is_visible = access_shows,
        .self = exchange,
        .after = http_request_query(exchange->request, "after"),
    };
    SCOPED(workspace_list) list = {0};
    json_auto_t *views = json_array();
    json_auto_t *git_notes = json_object();
    enum status status = exchange_page_rows(exchange, &query.limit, err);

    if (status == ST_OK) {
        status = workspaces_list(exchange->options->workspaces, &query, &list, err);
    }
    for (size_t i = 0; status == ST_OK && i < list.count; i++) {
        json_array_append_new(views, view_of(exchange, &list.items[i], git_notes));
    }
    bool has_more = list.count > 0 && list.matches > query.limit;
    const char *next = has_more ? list.items[list.count - 1].name.text : NULL;

    return status == ST_OK ? exchange_reply_page(exchange, "workspaces", json_incref(views), next)
                           : status;
}

static enum status list_features(struct exchange *exchange, struct error *err)
{
    bool encrypts = ledger_options_of(exchange->options->ledger)->keys != NULL;

    (void)err;
    return exchange_reply(exchange,
                          json_pack("{sb sb}", "runs", has_runs(exchange), "encryption", encrypts));
}

/* clang-format off */
static const struct route rows[] = {
    {"GET",  "/v1/states/{name}/-/workspace",        get_workspace,    MAY_AUDIT,     .body = BODY_NONE},
    {"POST", "/v1/states/{name}/-/workspace",        change_workspace, MAY_ADMIN,     .body = BODY_DOCUMENT},
    {"POST", "/v1/states/{name}/-/workspace/import", import_workspace, MAY_ADMIN,     .body = BODY_SETTINGS},
    {"POST", "/v1/states/{name}/-/workspace/purge",  purge_workspace,  MAY_ADMIN,     .body = BODY_DOCUMENT},
    {"GET",  "/v1/workspaces",                       list_workspaces,  MAY_SIGNED_IN, .body = BODY_NONE},
    {"POST", "/v1/workspaces/accept",                accept_damage,    MAY_ADMIN,     .body = BODY_DOCUMENT},
    {"GET",  "/v1/features",                         list_features,    MAY_SIGNED_IN, .body = BODY_NONE},
};
/* clang-format on */

const struct route_table settings_routes = {.routes = rows, .route_count = COUNT_OF(rows)};
