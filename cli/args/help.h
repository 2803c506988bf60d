/* Help, drawn from the tables of commands and settings. */
#pragma once

#include "cli/command.h"

#define HELP_EXIT_CODES                                                                            \
    "0 done, 1 refused or a check failed, 2 wrong usage,\n"                                        \
    "3 the server or the store could not be reached."
#define HELP_DOCS                                                                                  \
    "Pages such as docs/guides/production.md are in the source, and are installed in\n"            \
    "/usr/share/doc/tfledger/ or PREFIX/share/doc/tfledger/."

/* Adds a paragraph to a line that has `margin`, or as much, and starts each further line with it.
 */
void help_add_wrapped(struct buf *out, const char *text, const char *margin);

/* The name, the operands and the flags that are required. */
void help_add_synopsis(struct buf *out, const struct command *command);
void help_add_overview(struct buf *out);
void help_add_command(struct buf *out, const struct command *command);
