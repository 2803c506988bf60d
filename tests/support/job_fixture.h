/* An agent's job in the real sandbox, with a mock server and a shell script as its client. */
#pragma once

#include <pthread.h>

#include "agent/job.h"
#include "tests/support/mock_http.h"

/* A script that runs until it gets a signal. */
#define WAITS "echo ready; while :; do sleep 0.02; done"
/* The option that hands the client its variables. */
#define FILE_OF_V " -var-file=/tfledger/given/v.tfvars.json"

struct job_fixture {
    char *top;
    struct mock_http *mock;
    struct agent_options options;
    struct job_context context;
    json_t *order;
    struct buf bundle;
    const char *other_file; /* What the bundle has besides the script. */

    bool flaky;          /* Every other request is done, and its reply lost. */
    const char *cue;     /* Once the log has this... */
    unsigned cue_status; /* ...200 cancels, and any other is the answer. */
    unsigned state_status;
    const char *state_reply;
    const char *stored_state;
    int64_t begin_delay_ms;
    bool interrupts; /* The agent gets its second signal while it hands the state in. */

    pthread_mutex_t mutex;
    size_t requests;
    struct buf log;
    struct buf state;
    struct buf redacted;
    struct buf json;
    json_t *failure;
    json_t *report;
};

/* For cmocka. The test runs in the folder `top`. */
int job_fixture_setup(void **state);
int job_fixture_teardown(void **state);
#define job_test(test)                                                                             \
    cmocka_unit_test_setup_teardown(test, job_fixture_setup, job_fixture_teardown)

/* The mock server's handler. `self` is a fixture. */
void job_fixture_serve(void *self, const struct mock_request *request, struct mock_reply *reply);

/* Runs the job, and asserts that its report has that outcome and a detail that contains `detail`.
 */
void job_fixture_run(struct job_fixture *fx, const char *script, const char *outcome,
                     const char *detail);
