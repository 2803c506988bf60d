/* The routes of workspaces, runs and agents under /v1, and what HCP's routes share with them. */
#pragma once

#include "backend/api/routes.h"
#include "backend/runs/runs.h"

extern const struct route_table settings_routes;
extern const struct route_table run_v1_routes;
extern const struct route_table agent_routes;

enum {
    LOG_PIECE_MAX_BYTES = 256 * 1024
};

static inline struct run_asker asker_of(const struct exchange *exchange)
{
    return (struct run_asker){&exchange->caller, &exchange->actor};
}

/* Reads a member of what a caller sent. One that is missing or null leaves the output alone.
 * ST_INVALID: it has another type. */
enum status request_flag(const json_t *object, const char *key, bool *flag, struct error *err);

/* For `table.check_open`. ST_REFUSED: CAUSE_UNKNOWN_PATH, saying how to turn runs on. */
enum status runs_check_on(const struct exchange *exchange, struct error *err);
