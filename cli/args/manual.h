/* The man page, drawn from the settings and from a table of commands that ends with NULL. */
#pragma once

#include "cli/command.h"

void manual_add(struct buf *out, const struct command *const *table);
