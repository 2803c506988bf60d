/* Reads a command line. Every failure is ST_INVALID, and repeats no value of a flag. */
#pragma once

#include "cli/command.h"

/* Finds the command among `table` that the first one or two of `words` name, and steps past them.
 * Both lists end with NULL, and `words` is not empty. */
enum status arguments_find_command(const struct command *const *table, char *const **words,
                                   const struct command **command, struct error *err);

/* Fills the operands, the flags, and the settings that flags give. Flags and operands may mix, and
 * "--" ends the flags. It stops at --help. */
enum status arguments_parse(char *const *words, struct invocation *in, struct error *err);
