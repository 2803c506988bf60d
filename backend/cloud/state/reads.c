#include "backend/api/handlers.h"
#include "backend/cloud/cloud.h"
#include "backend/cloud/ids.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/state/handlers.h"
#include "backend/ledger/read.h"

/* How often a client saves during an apply. It uses the same interval with other backends. */
#define SNAPSHOT_SECONDS "20"

/* An apply reads its state from the same address as `terraform_remote_state`, and would take one
 * without resources as a reason to create them all. No plan gets past a type that does not exist.
 */
#define PLAN_STOPPER                                                                               \
    "{\"mode\":\"managed\",\"type\":\"terraform_outputs_only\","                                   \
    "\"name\":\"this_token_may_not_read_resources\","                                              \
    "\"provider\":\"provider[\\\"terraform.io/builtin/terraform\\\"]\","                           \
    "\"instances\":[{\"schema_version\":0,\"attributes\":{}}]}"

enum status cloud_state_reply(struct exchange *exchange, unsigned status,
                              const struct entry *version)
{
    struct cloud_id id = cloud_id_of("sv", version->number, &exchange->name);
    SCOPED_FREE char *url = mem_printf(CLOUD_API "/state-versions/%s/download", id.text);
    json_t *attributes =
        json_pack("{ss ss}", "status", "finalized", "hosted-state-download-url", url);

    doc_copy_member(attributes, version->record, "serial");
    doc_set_number(exchange->log_fields, "version", version->number);
    http_reply_add_header(&exchange->request->reply, "x-terraform-snapshot-interval",
                          SNAPSHOT_SECONDS);
    return jsonapi_reply(exchange, status, jsonapi_resource("state-versions", id.text, attributes));
}

enum status cloud_state_current(struct exchange *exchange, struct error *err)
{
    SCOPED(entry) version = {0};
    enum status status = ledger_current(exchange->ledger, &exchange->name, &version, err);

    return status == ST_OK ? cloud_state_reply(exchange, 200, &version) : status;
}

enum status cloud_state_download(struct exchange *exchange, struct error *err)
{
    /* Not access_allows: a credential in its grace must get the whole state too. */
    return grants_allow(&exchange->caller.grants, ACTION_READ, exchange->name.text)
               ? state_download(exchange, exchange->id_number, err)
               : state_download_outputs(exchange, PLAN_STOPPER, err);
}

/* An entry without a type sends the client to the state itself, where numbers are exact and
 * OpenTofu can decrypt. */
enum status cloud_state_outputs(struct exchange *exchange, struct error *err)
{
    SCOPED(entry) version = {0};
    enum status status = ledger_current(exchange->ledger, &exchange->name, &version, err);

    if (status == ST_REFUSED && err->cause == CAUSE_NO_STATE) {
        return jsonapi_reply(exchange, 200, json_array());
    }
    if (status != ST_OK) {
        return status;
    }
    struct cloud_id id = cloud_id_of("wsout", version.number, &exchange->name);
    return jsonapi_reply(
        exchange, 200, json_pack("[o]", jsonapi_resource("state-version-outputs", id.text, NULL)));
}
