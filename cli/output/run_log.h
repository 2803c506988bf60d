/* Printing the log of a remote run. */
#pragma once

#include "cli/command.h"

/* Prints what is in `in->out`, then what the phase, "plan" or "apply", has logged: without colours,
 * and safe for a terminal. With `follow`, it goes on until the phase is over. */
enum status run_log_print(struct invocation *in, int64_t run, const char *phase, bool follow,
                          struct error *err);
