/* A remote workspace's variables, for commands such as `import` that always run where they are
 * typed. */
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/runapi/internal.h"
#include "backend/cloud/workspaces/workspaces.h"

/* The client takes a sensitive one as unknown, and warns of it. */
static json_t *resource_of_variable(const json_t *variable)
{
    SCOPED_FREE char *id =
        mem_printf("var-%s-%s", doc_text(variable, "category", ""), doc_text(variable, "key", ""));
    json_t *attributes = json_object();

    doc_copy_member(attributes, variable, "key");
    doc_copy_member(attributes, variable, "category");
    doc_set_flag(attributes, "hcl", doc_flag(variable, "hcl"));
    doc_set_flag(attributes, "sensitive", doc_flag(variable, "sensitive"));
    if (!doc_flag(variable, "sensitive")) {
        doc_copy_member(attributes, variable, "value");
    }
    return jsonapi_resource("vars", id, attributes);
}

enum status client_list_variables(struct exchange *exchange, struct error *err)
{
    struct workspaces *workspaces = cloud_of(exchange)->workspaces;
    SCOPED(workspace) workspace = {0};
    json_auto_t *variables = NULL;
    int64_t none = 0;
    enum status status = resource_number(exchange, "ws", &none, err);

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
