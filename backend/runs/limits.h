/* The settings of remote runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    RUN_SWEEP_USUAL_MS = 1000
};

struct run_limits {
    bool on;
    int64_t job_ms;     /* For one plan, or one apply. */
    int64_t waiting_ms; /* For an agent, the lock, or a decision. */
    int64_t saved_ms;   /* For the decision on a saved plan. */
    int64_t silence_ms; /* An agent that says nothing for this long is dead. */
    int64_t sweep_ms;   /* Between two looks at the open runs. 0: no thread looks. */
    int64_t configuration_bytes;
    int64_t bundle_bytes;
    int64_t log_bytes;
};
