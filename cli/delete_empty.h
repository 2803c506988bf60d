/* `delete PATTERN --empty`: deletes the empty states that a pattern covers, and skips the others.
 */
#pragma once

#include "cli/command.h"

/* `older_than` is a duration as it was typed, or NULL. Skipping a state is no failure. */
enum status delete_empty_states(struct invocation *in, const char *older_than, struct error *err);
