/* A job's variables, a list of encoded order_variables.
 * Messages name keys, and never values. */
#pragma once

#include "base/doc.h"
#include "base/error.h"

/* Writes each Terraform variable to a file of its own in the open folder, so that the client's
 * error about one quotes no other. Adds the files' names.
 * ST_INVALID: a key is not a name. */
enum status variables_write(const json_t *variables, int folder, struct strings *files,
                            struct error *err);

/* Adds NAME=VALUE for each environment variable; or its name to `ignored`, if the run depends on
 * that variable. ST_INVALID: a key is not a name. */
enum status variables_add_environment(const json_t *variables, struct strings *environment,
                                      struct strings *ignored, struct error *err);

/* Adds the names of the Terraform variables that a sensitive one sets, also by way of TF_VAR_. */
void variables_add_sensitive_names(const json_t *variables, struct strings *names);
