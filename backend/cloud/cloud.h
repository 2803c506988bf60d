/* The API behind `cloud {}` and `backend "remote"`: a second protocol over the same ledger. */
#pragma once

#include "backend/api/routes.h"

#define CLOUD_API "/api/v2"

extern const struct route_table discovery_routes;
extern const struct route_table workspaces_routes;
extern const struct route_table state_routes;
extern const struct route_table run_client_routes;
extern const struct route_table run_variables_routes;
