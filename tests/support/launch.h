/* Running programs from the torture test and the benchmark. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"

/* The user's own settings and credentials must not reach what is launched. */
void launch_clear_settings(void);

/* `words` ends with NULL. The program's output is added to the file `log`. Ends this process if it
 * cannot be run. */
pid_t launch(const char *const *words, const char *log);

/* The port that a node's log names; 0 until it has the whole line. */
int launch_announced_port(const struct buf *log);
