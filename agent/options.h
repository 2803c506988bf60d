/* What an agent is told at its start. */
#pragma once

#include "agent/bundle.h"
#include "base/http_client.h"
#include "base/log.h"

/* The lists are its own, and the rest is borrowed. */
struct agent_options {
    const char *name;
    const char *token;   /* NULL: none is sent. */
    struct strings urls; /* Nodes of one server, without a final slash. */
    struct http_client_options http;
    struct strings hostnames; /* Further names that configurations know the server by. */
    struct strings binaries;
    const char *folder;
    size_t jobs;
    bool no_sandbox;
    const char *mirror; /* NULL: providers come from their registries. */
    struct strings read_only;
    struct strings hidden; /* Paths that no run may see. */
    struct strings passed; /* Names of the agent's own variables that runs get. */
    struct bundle_limits limits;
    int64_t cancel_grace_ms;
    struct log log;
};

void agent_options_release(struct agent_options *options);
