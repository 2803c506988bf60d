/* What the files of the cloud API share. */
#pragma once

#include "backend/api/routes.h"
#include "backend/cloud/cloud.h"

#define CLOUD_API "/api/v2"

struct cloud {
    struct cloud_options options;
    struct workspaces *workspaces;
    struct runs *runs; /* NULL unless runs are on. */
};

static inline struct cloud *cloud_of(const struct exchange *exchange)
{
    return exchange->options->tables_self;
}

/* For `table.check_open`. ST_REFUSED: CAUSE_UNKNOWN_PATH, saying how to turn runs on. */
enum status cloud_require_runs(const struct exchange *exchange, struct error *err);

extern const struct route_table discovery_routes;
extern const struct route_table workspaces_routes;
extern const struct route_table settings_routes;
extern const struct route_table state_routes;
extern const struct route_table agent_routes;
extern const struct route_table run_client_routes;
extern const struct route_table run_variables_routes;
extern const struct route_table run_v1_routes;
