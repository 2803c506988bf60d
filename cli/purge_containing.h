/* `purge PATTERN --containing FILE`. */
#pragma once

#include "cli/command.h"

/* The pattern is `in->state`. A `file` of "-" is standard input. */
enum status purge_containing(struct invocation *in, const char *file, struct error *err);
