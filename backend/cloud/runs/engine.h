/* Starting and stopping the engine, and the work that it does unasked. */
#pragma once

#include "backend/cloud/runs/runs.h"

struct cloud;

/* Borrows `cloud`, whose authenticator then knows the tokens of runs. */
struct runs *runs_new(struct cloud *cloud);
void runs_free(struct runs *runs);

/* Ends the runs that cannot go on, and finishes what a crash has cut short. A thread does this
 * every `sweep_ms`; without one, call it from one thread at a time. */
void runs_sweep(struct runs *runs);
