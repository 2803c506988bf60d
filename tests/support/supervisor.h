/* Makes sure that a run leaves nothing behind, however it ends. */
#pragma once

/* Calls `work` in a child process with a TMPDIR of its own. When that ends or crashes, or on
 * SIGINT, SIGTERM or SIGHUP, kills all its descendants and removes the folder. Gives the exit
 * status, or 128 plus the signal. Comes before any thread. */
int supervisor_run(int (*work)(void *self), void *self);
