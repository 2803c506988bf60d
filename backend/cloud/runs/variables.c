/* A remote workspace's variables, for commands such as `import` that always run where they are
 * typed, and for Terraform 1.15.5's `providers schema` on an agent. */
#include "backend/cloud/cloud.h"
#include "backend/cloud/ids.h"
#include "backend/cloud/jsonapi.h"
#include "backend/workspaces/workspaces.h"
#include "base/text.h"

/* The client takes a sensitive one as unknown, and warns of it. */
static json_t *resource_of_variable(const json_t *json)
{
    struct variable variable = variable_decode(json);
    SCOPED_FREE char *id = mem_printf("var-%s-%s", variable.category, variable.key);

    variable.json = NULL;
    variable.value = variable.sensitive ? NULL : variable.value;
    return jsonapi_resource("vars", id, variable_encode(&variable));
}

/* A workspace's `reads` open other states to its runs, and not their variables. */
static enum status refuse_other_run(const struct exchange *exchange, struct error *err)
{
    struct name own;
    int64_t number = 0;

    if (exchange->caller.kind == CALLER_RUN &&
        (cloud_id_parse(exchange->caller.run, "run", &number, &own, err) != ST_OK ||
         !text_equals(own.text, exchange->name.text))) {
        return error_refuse(err, CAUSE_FORBIDDEN,
                            "a run's token reads only its own workspace's variables. Use a token "
                            "of your own");
    }
    return ST_OK;
}

static enum status list_variables(struct exchange *exchange, struct error *err)
{
    struct workspaces *workspaces = exchange->options->workspaces;
    SCOPED(workspace) workspace = {0};
    json_auto_t *variables = NULL;
    enum status status = refuse_other_run(exchange, err);

    if (status == ST_OK) {
        status = workspaces_get(workspaces, &exchange->name, &workspace, err);
    }
    if (status == ST_OK) {
        status = workspaces_variables(workspaces, &workspace, &variables, err);
    }
    for (size_t i = 0; i < json_array_size(variables); i++) {
        json_array_set_new(variables, i, resource_of_variable(json_array_get(variables, i)));
    }
    return status == ST_OK ? jsonapi_reply(exchange, 200, json_incref(variables)) : status;
}

static const struct route rows[] = {
    {"GET", CLOUD_API "/workspaces/{id}/vars", list_variables, MAY_READ, .body = BODY_NONE,
     .gives = GIVES_VARIABLES},
    {"GET", CLOUD_API "/workspaces/{id}/all-vars", list_variables, MAY_READ, .body = BODY_NONE,
     .gives = GIVES_VARIABLES},
};

const struct route_table run_variables_routes = {
    .routes = rows,
    .route_count = COUNT_OF(rows),
    .needs_runs = true,
    .locate = cloud_locate,
    .reword_failure = jsonapi_reword_failure,
};
