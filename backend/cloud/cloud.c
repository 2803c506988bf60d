#include "backend/cloud/internal.h"
#include "backend/cloud/login/login.h"
#include "backend/cloud/runs/engine.h"
#include "backend/cloud/workspaces/workspaces.h"

/* clang-format off */
const struct route_table *const cloud_route_tables[] = {
    &discovery_routes,
    &workspaces_routes,
    &settings_routes,
    &state_routes,
    &login_routes,
    &oauth_routes,
    &account_routes,
    &agent_routes,
    &run_client_routes,
    &run_variables_routes,
    &run_v1_routes,
    NULL,
};
/* clang-format on */

struct cloud *cloud_new(const struct cloud_options *options)
{
    struct cloud *cloud = mem_alloc(sizeof(*cloud));

    cloud->options = *options;
    cloud->workspaces = workspaces_new(&(struct workspaces_options){
        .ledger = options->ledger,
        .runs = options->runs.on,
        .remote_by_default = options->remote_by_default,
    });
    cloud->runs = options->runs.on ? runs_new(cloud) : NULL;
    return cloud;
}

void cloud_free(struct cloud *cloud)
{
    runs_free(cloud->runs);
    workspaces_free(cloud->workspaces);
    free(cloud);
}

enum status cloud_require_runs(const struct exchange *exchange, struct error *err)
{
    if (cloud_of(exchange)->runs != NULL) {
        return ST_OK;
    }
    return error_refuse(err, CAUSE_UNKNOWN_PATH,
                        "remote runs are off on this server. To turn them on, start it with "
                        "--runs, and start a `tfledger agent`; docs/runs.md says how");
}
