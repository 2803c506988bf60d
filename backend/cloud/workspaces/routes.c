/* The routes by which the clients find, create, tag and delete workspaces. */
#include "backend/api/access.h"
#include "backend/cloud/cloud.h"
#include "backend/cloud/ids.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/workspaces/listing.h"
#include "backend/cloud/workspaces/resource.h"

static enum status find_workspace(struct exchange *exchange, struct workspace *workspace,
                                  struct error *err)
{
    return workspaces_get(exchange->options->workspaces, &exchange->name, workspace, err);
}

static struct workspace_request request_of(const struct exchange *exchange, const json_t *edit)
{
    return (struct workspace_request){.name = &exchange->name,
                                      .actor = exchange->actor,
                                      .grants = &exchange->caller.grants,
                                      .edit = edit};
}

/* Also answers a PATCH. The clients send one with their version, which is not kept. */
static enum status show_workspace(struct exchange *exchange, struct error *err)
{
    SCOPED(workspace) workspace = {0};
    enum status status = find_workspace(exchange, &workspace, err);

    return status == ST_OK ? workspace_reply(exchange, 200, &workspace, err) : status;
}

static enum status update_workspace(struct exchange *exchange, struct error *err)
{
    const json_t *attributes = jsonapi_attributes(exchange);

    if (json_object_size(attributes) > (json_object_get(attributes, "terraform-version") != NULL)) {
        return error_set(err, ST_INVALID,
                         "this route changes no setting. Use `tfledger workspace`, or the page");
    }
    return show_workspace(exchange, err);
}

/* A missing name becomes an empty one, which the registry refuses. */
static json_t *tags_of(const json_t *resources)
{
    json_t *tags = json_array();

    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *attributes = json_object_get(json_array_get(resources, i), "attributes");

        json_array_append_new(tags, json_string(doc_text(attributes, "name", "")));
    }
    return tags;
}

static json_t *bindings_of(const json_t *resources)
{
    json_t *bindings = json_object();

    for (size_t i = 0; i < json_array_size(resources); i++) {
        const json_t *attributes = json_object_get(json_array_get(resources, i), "attributes");

        doc_set_text(bindings, doc_text(attributes, "key", ""), doc_text(attributes, "value", ""));
    }
    return bindings;
}

/* The refusal does not say whether the workspace exists. A client creates only one that it has not
 * found, so the name may be mistyped. */
static enum status check_may_create(struct exchange *exchange, struct error *err)
{
    const char *wanted = doc_text(jsonapi_attributes(exchange), "name", "");
    enum status status = cloud_name_of(exchange->org, wanted, &exchange->name, err);

    if (status == ST_OK &&
        access_require(exchange, ACTION_WRITE, exchange->name.text, err) != ST_OK) {
        return error_wrap(err, ST_REFUSED,
                          "create the workspace %s (if it should exist, check its spelling)",
                          exchange->name.text);
    }
    return status;
}

/* The clients resend a POST, so one that exists already only gains the tags. */
static enum status create_workspace(struct exchange *exchange, struct error *err)
{
    const char *project_id = doc_text(jsonapi_related(exchange, "project"), "id", NULL);
    SCOPED(buf) project = {0};
    SCOPED(workspace) workspace = {0};
    json_auto_t *edit =
        json_pack("{so so}", "add_tags", tags_of(jsonapi_related(exchange, "tags")),
                  "add_tag_bindings", bindings_of(jsonapi_related(exchange, "tag-bindings")));
    enum status status = check_may_create(exchange, err);

    if (status == ST_OK && project_id != NULL) {
        status = project_of_id(project_id, &project, err);
    }
    if (status != ST_OK) {
        return status;
    }
    json_auto_t *first_edit = json_pack("{ss}", "project", buf_text(&project));
    struct workspace_request request = request_of(exchange, edit);

    request.first_edit = first_edit;
    status = workspaces_change(exchange->options->workspaces, &request, &workspace, err);
    return status == ST_OK ? workspace_reply(exchange, 201, &workspace, err) : status;
}

static enum status reply_bindings(struct exchange *exchange, const struct workspace *workspace)
{
    json_t *rows = json_array();
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)workspace->settings.tag_bindings, key, value) {
        json_array_append_new(rows,
                              jsonapi_resource("tag-bindings", key,
                                               json_pack("{ss sO}", "key", key, "value", value)));
    }
    return jsonapi_reply(exchange, 200, rows);
}

static enum status list_bindings(struct exchange *exchange, struct error *err)
{
    SCOPED(workspace) workspace = {0};
    enum status status = find_workspace(exchange, &workspace, err);

    return status == ST_OK ? reply_bindings(exchange, &workspace) : status;
}

/* Adds the request's tags to a workspace that exists. With the route's variant, they have values.
 */
static enum status add_tags(struct exchange *exchange, struct error *err)
{
    bool are_bindings = exchange->route->variant;
    const json_t *resources = json_object_get(exchange->document, "data");
    json_auto_t *edit = are_bindings ? json_pack("{so}", "add_tag_bindings", bindings_of(resources))
                                     : json_pack("{so}", "add_tags", tags_of(resources));
    struct workspace_request request = request_of(exchange, edit);
    SCOPED(workspace) old = {0};
    SCOPED(workspace) changed = {0};

    if (!json_is_array(resources)) {
        return error_set(err, ST_INVALID, "data must be a list of tags");
    }
    enum status status = find_workspace(exchange, &old, err);
    if (status == ST_OK) {
        status = workspaces_change(exchange->options->workspaces, &request, &changed, err);
    }
    if (status != ST_OK) {
        return status;
    }
    return are_bindings ? reply_bindings(exchange, &changed) : jsonapi_reply_empty(exchange, 204);
}

/* The route's variant says whether a state that still has resources goes too. */
static enum status delete_workspace(struct exchange *exchange, struct error *err)
{
    bool force = exchange->route->variant;
    struct workspace_request request = request_of(exchange, NULL);
    enum status status = workspaces_delete(exchange->options->workspaces, &request, force, err);

    return status == ST_OK ? jsonapi_reply_empty(exchange, 204) : status;
}

#define O CLOUD_API "/organizations/{org}"
#define W CLOUD_API "/workspaces/{id}"

/* clang-format off */
static const struct route rows[] = {
    {"GET",    O "/projects",                            listing_projects,   MAY_SIGNED_IN, .body = BODY_NONE},
    {"GET",    O "/workspaces",                          listing_workspaces, MAY_SIGNED_IN, .body = BODY_NONE},
    {"POST",   O "/workspaces",                          create_workspace,   MAY_SIGNED_IN, .body = BODY_DOCUMENT},
    {"GET",    O "/workspaces/{id}",                     show_workspace,     MAY_OUTPUTS,   .body = BODY_NONE},
    {"DELETE", O "/workspaces/{id}",                     delete_workspace,   MAY_WRITE,     .body = BODY_NONE, .variant = true},
    {"POST",   O "/workspaces/{id}/actions/safe-delete", delete_workspace,   MAY_WRITE,     .body = BODY_DOCUMENT, .variant = false},
    {"GET",    W,                                        show_workspace,     MAY_OUTPUTS,   .body = BODY_NONE},
    {"PATCH",  W,                                        update_workspace,   MAY_WRITE,     .body = BODY_DOCUMENT},
    {"POST",   W "/relationships/tags",                  add_tags,           MAY_WRITE,     .body = BODY_DOCUMENT, .variant = false},
    {"GET",    W "/tag-bindings",                        list_bindings,      MAY_OUTPUTS,   .body = BODY_NONE},
    {"PATCH",  W "/tag-bindings",                        add_tags,           MAY_WRITE,     .body = BODY_DOCUMENT, .variant = true},
};
/* clang-format on */

const struct route_table workspaces_routes = {
    .routes = rows,
    .route_count = COUNT_OF(rows),
    .locate = cloud_locate,
    .reword_failure = jsonapi_reword_failure,
};
