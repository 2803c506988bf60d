/* One job, a plan or an apply, from its claim to its report. */
#pragma once

#include <stdatomic.h>

#include "agent/sandbox.h"
#include "agent/uplink.h"

/* What the jobs of an agent share. */
struct workshop {
    const struct agent_options *options;
    struct sandbox sandbox;
    struct uplink *uplink;
    json_t *binaries;
    atomic_bool interrupting; /* Jobs are to stop, as if canceled. */
};

/* `order` is the job as the server gave it. Every failure goes to the server and the log. */
void job_run(struct workshop *shop, const json_t *order);
