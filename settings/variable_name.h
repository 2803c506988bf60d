/* The one rule for the name of a workspace's or a run's variable. A name goes into a file of HCL,
 * a file's name or a shell's environment, and must stay a name there. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* ST_INVALID: the message starts with "its key", and does not quote it. NULL is no name. */
enum status variable_name_check(const char *name, bool is_environment, struct error *err);
