/* Help, drawn from the tables of commands and settings. */
#pragma once

#include "cli/command.h"

void help_add_overview(struct buf *out);
void help_add_command(struct buf *out, const struct command *command);
