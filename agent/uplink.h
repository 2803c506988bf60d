/* The agent's calls to the server, by way of whichever node answers. Safe from any thread. */
#pragma once

#include <stdatomic.h>

#include "agent/options.h"

/* Borrows both. Once `is_hurried` is set, no call waits out an outage. */
struct uplink *uplink_new(const struct agent_options *options, const atomic_bool *is_hurried);
void uplink_free(struct uplink *uplink);

/* The node that answered last. */
const char *uplink_url(struct uplink *uplink);

struct uplink_call {
    const char *method;
    const char *path;
    struct span body;
    const char *token;  /* NULL: the agent's. */
    size_t reply_limit; /* 0: enough for any JSON reply. */
    int64_t silence_ms; /* After this long it turns to the next node. 0: it waits for long. */
    bool rides_out;     /* It keeps trying through an outage. Else each node gets one try. */
};

/* ST_OK: 2xx. ST_REFUSED: any other answer that will not change, with the server's message.
 * ST_UNAVAILABLE: no node answered. ST_FAILED: as for http_client_call. */
enum status uplink_send(struct uplink *uplink, const struct uplink_call *call,
                        struct http_answer *answer, struct error *err);

/* /v1/agent/jobs/ID/LEAF, for the caller to free. */
char *uplink_job_path(const json_t *job, const char *leaf);
