#include "backend/cloud/cloud.h"
#include "backend/cloud/ids.h"
#include "backend/cloud/jsonapi.h"
#include "backend/cloud/state/handlers.h"

#define WORKSPACE CLOUD_API "/workspaces/{id}"

/* clang-format off */
static const struct route rows[] = {
    {"POST", WORKSPACE "/actions/lock",                  cloud_lock,           MAY_LOCK,    .body = BODY_LOCK},
    {"POST", WORKSPACE "/actions/unlock",                cloud_unlock,         MAY_LOCK,    .body = BODY_LOCK},
    {"POST", WORKSPACE "/actions/force-unlock",          cloud_force_unlock,   MAY_LOCK,    .body = BODY_LOCK},
    {"GET",  WORKSPACE "/current-state-version",         cloud_state_current,  MAY_OUTPUTS, .body = BODY_NONE},
    {"GET",  WORKSPACE "/current-state-version-outputs", cloud_state_outputs,  MAY_OUTPUTS, .body = BODY_NONE},
    {"POST", WORKSPACE "/state-versions",                cloud_state_write,    MAY_WRITE,   .body = BODY_OWN},
    {"GET",  CLOUD_API "/state-versions/{id}/download",  cloud_state_download, MAY_OUTPUTS, .body = BODY_NONE},
};
/* clang-format on */

static enum apply_step step_of(const struct route *route)
{
    if (route->handle == cloud_state_write) {
        return STEP_WRITE_BY_IDENTITY;
    }
    return route->handle == cloud_lock || route->handle == cloud_force_unlock ? STEP_NONE
                                                                              : STEP_READ_OR_UNLOCK;
}

const struct route_table state_routes = {
    .routes = rows,
    .route_count = COUNT_OF(rows),
    .locate = cloud_locate,
    .open_body = cloud_state_open_upload,
    .step_of = step_of,
    .reword_failure = jsonapi_reword_failure,
};
