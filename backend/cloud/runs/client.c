/* The clients' routes for remote runs. */
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/runs/internal.h"
#include "backend/cloud/workspaces/resource.h"
#include "base/text.h"

static enum status start_run(struct exchange *exchange, struct error *err)
{
    struct run_request request;
    json_auto_t *run = NULL;
    enum status status = request_from_client(exchange, &request, err);

    if (status == ST_OK) {
        status = runs_start(exchange->options->runs, &request, &run, err);
    }
    return status == ST_OK ? jsonapi_reply(exchange, 201, resource_of_run(exchange, run)) : status;
}

static bool asks_for(const struct exchange *exchange, const char *relationship)
{
    const char *asked = http_request_query(exchange->request, "include");

    return asked != NULL && text_list_has(asked, relationship);
}

/* A run outlives its workspace. */
static enum status include_workspace(struct exchange *exchange, json_t *included, struct error *err)
{
    SCOPED(workspace) workspace = {0};
    json_t *resource = NULL;
    enum status status =
        workspaces_get(exchange->options->workspaces, &exchange->name, &workspace, err);

    if (status == ST_REFUSED && err->cause == CAUSE_NO_WORKSPACE) {
        return error_refuse(err, CAUSE_RUN_CONFLICT,
                            "the workspace of this run was deleted. Run `init`, and plan again");
    }
    if (status == ST_OK) {
        status = workspace_describe(exchange, &workspace, &resource, err);
    }
    json_array_append_new(included, resource);
    return status;
}

static enum status get_run(struct exchange *exchange, struct error *err)
{
    json_auto_t *run = NULL;
    json_auto_t *included = json_array();
    enum status status =
        runs_get(exchange->options->runs, &exchange->name, exchange->id_number, &run, err);

    if (status == ST_OK && asks_for(exchange, "workspace")) {
        status = include_workspace(exchange, included, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if (asks_for(exchange, "plan")) {
        json_array_append_new(included, resource_of_phase(exchange, run, PHASE_PLAN));
    }
    return jsonapi_reply_document(
        exchange, 200,
        json_pack("{so sO}", "data", resource_of_run(exchange, run), "included", included));
}

static enum status list_nothing(struct exchange *exchange, struct error *err)
{
    (void)err;
    return jsonapi_reply(exchange, 200, json_array());
}

/* A client reads this only to say how many runs it waits for, and would count plans, even finished
 * ones. So it has only the runs that hold the lock or wait for it. */
static enum status list_lock_users(struct exchange *exchange, struct error *err)
{
    json_auto_t *runs = json_array();
    enum status status = runs_list_lock_users(exchange->options->runs, &exchange->name, runs, err);

    for (size_t i = 0; i < json_array_size(runs); i++) {
        json_array_set_new(runs, i, resource_of_run(exchange, json_array_get(runs, i)));
    }
    return status == ST_OK ? jsonapi_reply(exchange, 200, json_incref(runs)) : status;
}

/* The route's variant is the decision. */
static enum status decide_run(struct exchange *exchange, struct error *err)
{
    enum run_decision decision = (enum run_decision)exchange->route->variant;
    json_auto_t *run = NULL;
    const char *comment = NULL;
    enum status status = parameters_read(
        exchange->document, &(struct parameter){"comment", .reason = &comment}, 1, err);

    if (status == ST_OK) {
        status = runs_decide(exchange->options->runs, &exchange->name, exchange->id_number,
                             decision, asker_of(exchange), comment, &run, err);
    }
    return status == ST_OK ? jsonapi_reply_empty(exchange, 202) : status;
}

static void reword_failure(struct exchange *exchange)
{
    struct http_reply *reply = &exchange->request->reply;

    jsonapi_reword_failure(exchange);
    if (reply->cause == CAUSE_TOO_LARGE &&
        text_equals(exchange->request->path, CLOUD_API "/runs")) {
        jsonapi_reply_error(reply, reply->status, cause_name(reply->cause),
                            "the variables and addresses of this run are too large. Put the values "
                            "into a file named *.auto.tfvars, which goes with the configuration");
    }
}

#define API CLOUD_API
#define WORKSPACE API "/workspaces/{id}"
#define RUN API "/runs/{id}"
#define PLAN API "/plans/{id}"

/* The secret in the path is the only credential that a client sends with an upload or for a log.
 * The plan's JSON has the values of sensitive variables, which only a writer's run could print. */
/* clang-format off */
static const struct route rows[] = {
    {"POST", WORKSPACE "/configuration-versions",   client_add_configuration,  MAY_WRITE,     .body = BODY_DOCUMENT},
    {"PUT",  API "/" UPLOADS "/{id}/{secret}",      client_end_upload,         MAY_ANYBODY,   .body = BODY_OWN},
    {"GET",  API "/configuration-versions/{id}",    client_get_configuration,  MAY_AUDIT,     .body = BODY_NONE},
    {"POST", API "/runs",                           start_run,                 MAY_SIGNED_IN, .body = BODY_DOCUMENT},
    {"GET",  RUN,                                   get_run,                   MAY_AUDIT,     .body = BODY_NONE},
    {"GET",  RUN "/run-events",                     list_nothing,              MAY_AUDIT,     .body = BODY_NONE},
    {"POST", RUN "/actions/apply",                  decide_run,                MAY_WRITE,     .body = BODY_DOCUMENT, .variant = RUN_CONFIRM},
    {"POST", RUN "/actions/discard",                decide_run,                MAY_WRITE,     .body = BODY_DOCUMENT, .variant = RUN_DISCARD},
    {"POST", RUN "/actions/cancel",                 decide_run,                MAY_WRITE,     .body = BODY_DOCUMENT, .variant = RUN_CANCEL},
    {"GET",  PLAN,                                  client_get_phase,          MAY_AUDIT,     .body = BODY_NONE},
    {"GET",  PLAN "/json-output",                   client_read_plan_json,     MAY_WRITE,     .body = BODY_NONE},
    {"GET",  PLAN "/json-output-redacted",          client_read_plan_redacted, MAY_READ,      .body = BODY_NONE},
    {"GET",  API "/applies/{id}",                   client_get_phase,          MAY_AUDIT,     .body = BODY_NONE},
    {"GET",  API "/" LOGS "/{id}/{secret}",         client_read_log,           MAY_ANYBODY,   .body = BODY_NONE},
    {"GET",  WORKSPACE "/runs",                     list_lock_users,           MAY_AUDIT,     .body = BODY_NONE},
    {"GET",  API "/organizations/{org}/runs/queue", list_nothing,              MAY_SIGNED_IN, .body = BODY_NONE},
};
/* clang-format on */

const struct route_table run_client_routes = {
    .routes = rows,
    .route_count = COUNT_OF(rows),
    .check_open = runs_check_on,
    .closed_to_runs = true,
    .locate = cloud_locate,
    .open_body = client_open_upload,
    .reword_failure = reword_failure,
};
