/* What makes a client work locally on a job's workspace, with the run's token. */
#pragma once

#include "agent/folder.h"
#include "agent/sandbox.h"

/* What every program in the sandbox gets. */
void recipe_add_base_environment(struct strings *environment, const struct sandbox_view *view);

struct recipe {
    const struct agent_options *options;
    const json_t *job;
    const struct job_folder *folder;
    const struct sandbox_view *view;
    const char *directory; /* Where the client runs, as a path in the folder. */
};

/* Puts a `cloud` block for the job's workspace in place of the configuration's backend. */
enum status recipe_write_override(const struct recipe *recipe, struct error *err);

/* Writes the client's settings, which send it to the node at `url`. */
enum status recipe_write_settings(const struct recipe *recipe, const char *url, struct error *err);

/* Gives the client's whole environment, and the names of the job's variables that it leaves out. */
enum status recipe_add_environment(const struct recipe *recipe, struct strings *environment,
                                   struct strings *ignored, struct error *err);

/* Whether the clients take it as a host's name, with or without a port. */
bool recipe_is_hostname(const char *text);
