/* What the clients' routes for remote runs share. */
#pragma once

#include "backend/api/runs.h"
#include "backend/cloud/cloud.h"
#include "backend/cloud/ids.h"

/* request.c: reads the clients' `POST runs`. It borrows from the exchange, and sets
 * `exchange->name`. ST_INVALID, also for an option that runs lack. ST_REFUSED: CAUSE_FORBIDDEN. */
enum status request_from_client(struct exchange *exchange, struct run_request *request,
                                struct error *err);

/* resources.c: what the clients read. Each is about `exchange->name`, and `json` is a run as the
 * engine gives it. */
json_t *resource_of_run(const struct exchange *exchange, const json_t *json);
json_t *resource_of_phase(const struct exchange *exchange, const json_t *json,
                          enum run_phase phase);
