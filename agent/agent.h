/* The agent: claims plans and applies from a server, and runs them. docs/reference/agent.md
 * describes it. */
#pragma once

#include "agent/options.h"

/* Works until SIGTERM, SIGINT or SIGHUP, and then lets its jobs finish; a second one interrupts
 * them. Call it before any thread starts. ST_INVALID: a bad option, or no sandbox. ST_FAILED: the
 * server will not have this agent. */
enum status agent_run(const struct agent_options *options, struct error *err);
