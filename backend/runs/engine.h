/* Starting and stopping the engine, and the work that it does unasked. */
#pragma once

#include "backend/auth/auth.h"
#include "backend/runs/limits.h"
#include "backend/runs/runs.h"
#include "backend/workspaces/workspaces.h"
#include "base/log.h"

/* Pointers are borrowed. */
struct runs_options {
    struct ledger *ledger;
    struct workspaces *workspaces;
    struct auth *auth; /* Is made to know the tokens of runs. */
    const struct log *log;
    struct run_limits limits;
};

struct runs *runs_new(const struct runs_options *options);
void runs_free(struct runs *runs);

/* Ends the runs that cannot go on, and finishes what a crash has cut short. A thread does this
 * every `sweep_ms`; without one, call it from one thread at a time. */
void runs_sweep(struct runs *runs);
