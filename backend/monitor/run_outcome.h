/* How remote runs end, for the metrics and the webhooks. */
#pragma once

#include "base/doc.h"

/* The status that the record ended its run with, or NULL. */
const char *run_outcome_of(const json_t *record);

enum {
    RUN_OUTCOME_COUNT = 5
};

extern const char *const run_outcomes[RUN_OUTCOME_COUNT];
