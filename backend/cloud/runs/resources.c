/* Runs and their phases, as the clients read them. */
#include "backend/api/access.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/runs/internal.h"
#include "base/text.h"

static const char *const phase_types[] = {[PHASE_PLAN] = "plans", [PHASE_APPLY] = "applies"};

/* A client that is still waiting for its plan would take `discarded` for a success. */
static enum run_status status_for_client(const struct run_view *view)
{
    bool never_planned = text_equals(view->plan_status, "unreachable");

    return never_planned && view->run.status == STATUS_DISCARDED ? STATUS_CANCELED
                                                                 : view->run.status;
}

/* Neither `actions` nor `permissions` asks whether another person must approve: the client that
 * started the run would then give up, instead of waiting at its prompt. */
json_t *resource_of_run(const struct exchange *exchange, const json_t *json)
{
    struct run_view view = run_view_decode(json);
    const struct run *run = &view.run;
    bool writes = access_allows(exchange, ACTION_WRITE, exchange->name.text);
    json_t *attributes =
        json_pack("{s{sb sb sb} s{sb sb sb}}", "actions", "is-confirmable", view.may.confirm,
                  "is-discardable", view.may.discard, "is-cancelable", view.may.cancel,
                  "permissions", "can-apply", writes, "can-discard", writes, "can-cancel", writes);

    doc_set_text(attributes, "status", run_status_names[status_for_client(&view)]);
    doc_set_text(attributes, "message", run->message);
    doc_set_flag(attributes, "has-changes", run->has_changes);
    doc_set_flag(attributes, "auto-apply", run->auto_apply);
    doc_set_flag(attributes, "is-destroy", run->destroy);
    doc_set_flag(attributes, "refresh-only", run->refresh_only);
    doc_set_flag(attributes, "plan-only", run->kind == RUN_PLAN);
    doc_set_flag(attributes, "save-plan", run->kind == RUN_SAVED);

    json_t *resource = jsonapi_resource("runs", view.id, attributes);
    jsonapi_relate(resource, "workspace", "workspaces", cloud_id_of("ws", 0, &exchange->name).text);
    for (size_t i = 0; i < COUNT_OF(phase_types); i++) {
        jsonapi_relate(resource, run_phase_names[i], phase_types[i],
                       cloud_id_of(run_phase_names[i], run->number, &exchange->name).text);
    }
    return resource;
}

json_t *resource_of_phase(const struct exchange *exchange, const json_t *json, enum run_phase phase)
{
    struct run_view view = run_view_decode(json);
    json_t *attributes = phase == PHASE_PLAN ? json_pack("{ss sb}", "status", view.plan_status,
                                                         "has-changes", view.run.has_changes)
                                             : json_pack("{ss}", "status", view.apply_status);

    return jsonapi_resource(
        phase_types[phase],
        cloud_id_of(run_phase_names[phase], view.run.number, &exchange->name).text, attributes);
}
