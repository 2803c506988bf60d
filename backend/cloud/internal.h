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
    return exchange->options->doors_self;
}

/* For `door.check_open`. ST_REFUSED: CAUSE_UNKNOWN_PATH, saying how to turn runs on. */
enum status cloud_require_runs(const struct exchange *exchange, struct error *err);

extern const struct door discovery_door;
extern const struct door workspaces_door;
extern const struct door settings_door;
extern const struct door state_door;
extern const struct door agent_door;
extern const struct door run_client_door;
extern const struct door run_variables_door;
extern const struct door run_v1_door;
