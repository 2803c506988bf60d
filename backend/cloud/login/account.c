#include "backend/cloud/cloud.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/login/login.h"

static enum status show_account(struct exchange *exchange, struct error *err)
{
    const char *actor = exchange->caller.actor;

    (void)err;
    return jsonapi_reply(
        exchange, 200,
        jsonapi_resource("users", actor, json_pack("{so}", "username", doc_string(actor))));
}

static const struct route rows[] = {
    {"GET", CLOUD_API "/account/details", show_account, MAY_SIGNED_IN, BODY_NONE, false},
};

const struct route_table account_routes = {
    .routes = rows,
    .route_count = COUNT_OF(rows),
    .reword_failure = jsonapi_reword_failure,
};
