/* What the records of remote runs say to those who follow a state's journals. The layer that has
 * the runs' rules writes them. */
#pragma once

#include "backend/ledger/name.h"
#include "base/doc.h"

/* A store without it has never had a run. */
#define RUN_QUEUE_JOURNAL "system/run-queue"

/* For the caller to free. */
char *run_trail_journal(const struct name *name);

/* The status that the record ended its run with, or NULL. */
const char *run_trail_outcome(const json_t *record);

enum {
    RUN_OUTCOME_COUNT = 5
};

extern const char *const run_outcomes[RUN_OUTCOME_COUNT];
