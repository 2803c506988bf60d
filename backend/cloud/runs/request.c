/* Reading a client's request for a run. */
#include "backend/api/access.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/runs/internal.h"
#include "base/text.h"

static const char *const known_attributes[] = {
    "auto-apply", "is-destroy",   "message",       "plan-only", "refresh",
    "save-plan",  "refresh-only", "replace-addrs", "variables", "target-addrs",
};

static const char *const client_flags[][2] = {
    {"allow-config-generation", "-generate-config-out"},
    {"invoke-action-addrs", "-invoke"},
};

static const json_t *member_unless_null(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

static bool is_harmless(const char *key, const json_t *value)
{
    for (size_t i = 0; i < COUNT_OF(known_attributes); i++) {
        if (text_equals(key, known_attributes[i])) {
            return true;
        }
    }
    return json_is_null(value) || json_is_false(value) ||
           (json_is_array(value) && json_array_size(value) == 0);
}

/* An option that was passed over could make a narrow run into a whole apply. */
static enum status check_attributes(const json_t *attributes, struct error *err)
{
    const char *key = NULL;
    json_t *value = NULL;

    json_object_foreach ((json_t *)attributes, key, value) {
        char shown[64];

        if (is_harmless(key, value)) {
            continue;
        }
        text_copy(shown, sizeof(shown), key);
        for (size_t i = 0; i < COUNT_OF(client_flags); i++) {
            if (text_equals(key, client_flags[i][0])) {
                text_copy(shown, sizeof(shown), client_flags[i][1]);
            }
        }
        return error_set(err, ST_INVALID,
                         "remote runs do not take %s. Leave it out, or run this command on your "
                         "own machine by setting TF_FORCE_LOCAL_BACKEND=1",
                         shown);
    }
    return ST_OK;
}

static enum status read_attributes(const json_t *attributes, struct run_request *request,
                                   struct error *err)
{
    const json_t *message = member_unless_null(attributes, "message");
    bool refresh = true;
    bool saved = false;
    bool plan_only = false;

    if (check_attributes(attributes, err) != ST_OK ||
        request_flag(attributes, "auto-apply", &request->auto_apply, err) != ST_OK ||
        request_flag(attributes, "is-destroy", &request->destroy, err) != ST_OK ||
        request_flag(attributes, "refresh-only", &request->refresh_only, err) != ST_OK ||
        request_flag(attributes, "refresh", &refresh, err) != ST_OK ||
        request_flag(attributes, "save-plan", &saved, err) != ST_OK ||
        request_flag(attributes, "plan-only", &plan_only, err) != ST_OK) {
        return ST_INVALID;
    }
    if (message != NULL && !json_is_string(message)) {
        return error_set(err, ST_INVALID, "message must be a string");
    }
    request->kind = plan_only ? RUN_PLAN : saved ? RUN_SAVED : RUN_APPLY;
    request->skip_refresh = !refresh;
    request->message = json_string_value(message);
    request->targets = member_unless_null(attributes, "target-addrs");
    request->replace = member_unless_null(attributes, "replace-addrs");
    request->variables = member_unless_null(attributes, "variables");
    return ST_OK;
}

static enum status read_related(const struct exchange *exchange, const char *relationship,
                                const char *kind, int64_t *number, struct name *name,
                                struct error *err)
{
    const char *id = doc_text(jsonapi_related(exchange, relationship), "id", NULL);

    if (id == NULL) {
        return error_set(err, ST_INVALID, "a run needs the relationship %s", relationship);
    }
    return cloud_id_parse(id, kind, number, name, err) == ST_OK
               ? ST_OK
               : error_wrap(err, ST_INVALID, "%s", relationship);
}

enum status request_from_client(struct exchange *exchange, struct run_request *request,
                                struct error *err)
{
    struct name uploaded_to;
    int64_t none = 0;
    enum status status = read_related(exchange, "workspace", "ws", &none, &exchange->name, err);

    *request = (struct run_request){
        .name = &exchange->name, .asker = asker_of(exchange), .trigger = "cli"};
    if (status == ST_OK) {
        status = access_require(exchange, ACTION_WRITE, exchange->name.text, err);
    }
    /* It is also what tells a repeated request from a new one. */
    if (status == ST_OK) {
        status = read_related(exchange, "configuration-version", "cv", &request->configuration,
                              &uploaded_to, err);
    }
    if (status == ST_OK && !text_equals(uploaded_to.text, exchange->name.text)) {
        return error_set(err, ST_INVALID,
                         "that configuration belongs to another workspace. Upload it to this one");
    }
    return status == ST_OK ? read_attributes(jsonapi_attributes(exchange), request, err) : status;
}
