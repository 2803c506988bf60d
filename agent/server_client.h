/* The agent's calls to the server, by way of whichever node answers. Safe from any thread. */
#pragma once

#include <stdatomic.h>

#include "agent/options.h"

/* Borrows both. Once `no_retry` is set, no call is retried. */
struct server_client *server_client_new(const struct agent_options *options,
                                        const atomic_bool *no_retry);
void server_client_free(struct server_client *server);

/* The node that answered last. */
const char *server_client_url(struct server_client *server);

struct server_call {
    const char *method;
    const char *path;
    struct span body;
    const char *token;  /* NULL: the agent's. */
    size_t reply_limit; /* 0: enough for any JSON reply. */
    int64_t timeout_ms; /* For each node. 0: it gives up only after a long silence. */
    bool retries;       /* It keeps trying through an outage. Else each node gets one try. */
};

/* ST_OK: 2xx. ST_REFUSED: any other answer that will not change, with the server's message.
 * ST_UNAVAILABLE: no node answered. ST_FAILED: as for http_client_call. */
enum status server_client_send(struct server_client *server, const struct server_call *call,
                               struct http_answer *answer, struct error *err);

/* /state/NAME, for the caller to free. */
char *server_state_path(const char *name);
