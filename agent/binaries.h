/* The clients that an agent offers. */
#pragma once

#include "agent/sandbox.h"
#include "base/codec.h"

#define BINARY_FIELDS(X) X(text, name) X(text, version) X(text_or_null, path)
CODEC_DECLARE(binary, BINARY_FIELDS)

/* Asks each of `options->binaries` for its version, in the sandbox, which shows that the sandbox
 * works. Adds each to the list `binaries`. Fails with ST_INVALID. */
enum status binaries_examine(const struct agent_options *options, const struct sandbox *sandbox,
                             json_t *binaries, struct error *err);

/* The one that the server has chosen for a job. Its path is NULL if there is none. */
struct binary binaries_find(const json_t *binaries, const char *name, const char *version);

/* Whether it takes variables with a saved plan. Those that have ephemeral variables need them
 * there, and earlier ones refuse them. */
bool binary_applies_with_variables(const struct binary *binary);

/* Whether a module's source can depend on variables. Every command that loads the configuration
 * then needs them, and earlier clients' `show` refuses them. */
bool binary_loads_with_variables(const struct binary *binary);
