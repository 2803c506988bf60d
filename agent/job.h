/* One job, a plan or an apply, from its claim to its report. */
#pragma once

#include <stdatomic.h>

#include "agent/order.h"
#include "agent/sandbox.h"
#include "agent/server_client.h"

/* What the jobs of an agent share. */
struct job_context {
    const struct agent_options *options;
    struct sandbox sandbox;
    struct server_client *server;
    json_t *binaries;
    atomic_bool interrupting; /* Jobs are to stop, as if canceled. */
};

/* `json` is the order as the server gave it. Every failure goes to the server and the log. */
void job_run(struct job_context *context, const json_t *json);
