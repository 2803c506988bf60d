/* The command that `import` and `migrate` advise for a state that has diverged. */
#pragma once

#include "cli/command.h"

/* The present command line, changed to replace the state `name` alone, after asking. To free. */
char *force_command(const struct invocation *in, const char *name);
