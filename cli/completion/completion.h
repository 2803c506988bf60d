/* Shell completion, drawn from a table of commands that ends with NULL. */
#pragma once

#include "cli/command.h"

void completion_add_bash(struct buf *out, const struct command *const *table);
void completion_add_zsh(struct buf *out, const struct command *const *table);
