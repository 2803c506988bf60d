/* Runs and their phases, as the clients read them. */
#include "backend/api/access.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/runs/internal.h"
#include "base/text.h"

const struct phase_words phase_words[] = {
    [PHASE_PLAN] = {"plan", "plans", "plan_status"},
    [PHASE_APPLY] = {"apply", "applies", "apply_status"},
};

enum status resource_number(const struct exchange *exchange, const char *kind, int64_t *number,
                            struct error *err)
{
    struct name name;

    return cloud_id_parse(exchange->id, kind, number, &name, err);
}

/* The clients speak only HTTPS, whatever a proxy then speaks to us. */
char *resource_secret_url(const struct exchange *exchange, const char *route, const char *id,
                          const struct run_secret *secret)
{
    struct buf url = {0};

    if (exchange->options->public_url != NULL) {
        buf_add_text(&url, exchange->options->public_url);
    } else {
        buf_add_text(&url, "https://");
        text_add_url_encoded(&url, span_of(http_request_header(exchange->request, "Host")), ":[]");
    }
    buf_printf(&url, CLOUD_API "/%s/%s/%s", route, id, secret->text);
    return buf_detach(&url);
}

static struct cloud_id id_of(const struct exchange *exchange, const char *kind, const json_t *run)
{
    return cloud_id_of(kind, doc_number(run, "number", 0), &exchange->name);
}

/* A client that is still waiting for its plan would take `discarded` for a success. */
static const char *status_for_client(const json_t *run)
{
    const char *status = doc_text(run, "status", NULL);
    bool never_planned = text_equals(doc_text(run, "plan_status", NULL), "unreachable");

    return never_planned && text_equals(status, "discarded") ? "canceled" : status;
}

/* Neither `actions` nor `permissions` asks whether another person must approve: the client of who
 * started the run would give up, in place of waiting at its prompt. */
json_t *resource_of_run(const struct exchange *exchange, const json_t *run)
{
    const json_t *may = json_object_get(run, "may");
    const char *kind = doc_text(run, "kind", "");
    bool writes = access_allows(exchange, ACTION_WRITE, exchange->name.text);
    json_t *attributes = json_pack(
        "{s{sb sb sb} s{sb sb sb}}", "actions", "is-confirmable", doc_flag(may, "confirm"),
        "is-discardable", doc_flag(may, "discard"), "is-cancelable", doc_flag(may, "cancel"),
        "permissions", "can-apply", writes, "can-discard", writes, "can-cancel", writes);

    doc_set_text(attributes, "status", status_for_client(run));
    doc_copy_member(attributes, run, "message");
    doc_set_flag(attributes, "has-changes", doc_flag(run, "has_changes"));
    doc_set_flag(attributes, "auto-apply", doc_flag(run, "auto_apply"));
    doc_set_flag(attributes, "is-destroy", doc_flag(run, "destroy"));
    doc_set_flag(attributes, "refresh-only", doc_flag(run, "refresh_only"));
    doc_set_flag(attributes, "plan-only", text_equals(kind, "plan"));
    doc_set_flag(attributes, "save-plan", text_equals(kind, "saved"));

    json_t *resource = jsonapi_resource("runs", id_of(exchange, "run", run).text, attributes);
    jsonapi_relate(resource, "workspace", "workspaces", id_of(exchange, "ws", run).text);
    for (size_t i = 0; i < COUNT_OF(phase_words); i++) {
        jsonapi_relate(resource, phase_words[i].kind, phase_words[i].type,
                       id_of(exchange, phase_words[i].kind, run).text);
    }
    return resource;
}

json_t *resource_of_phase(const struct exchange *exchange, const json_t *run, enum run_phase phase)
{
    const struct phase_words *words = &phase_words[phase];
    json_t *attributes = json_object();

    doc_set_text(attributes, "status", doc_text(run, words->status, NULL));
    if (phase == PHASE_PLAN) {
        doc_set_flag(attributes, "has-changes", doc_flag(run, "has_changes"));
    }
    return jsonapi_resource(words->type, id_of(exchange, words->kind, run).text, attributes);
}
