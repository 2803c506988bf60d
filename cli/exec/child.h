/* Runs a program with this process's terminal, variables and process group, and passes signals on.
 *
 * If this process dies, the kernel interrupts the program. The kernel does so once for each thread,
 * and a client takes a second interrupt as an order to exit without saving. So this process must
 * have one thread, and uses helper processes. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/error.h"

struct child_plan {
    const struct strings *words;
    const char *folder;

    /* If set, is asked several times a second. The first true interrupts the program. */
    bool (*should_stop)(void *self);
    void *self;
};

/* Gives its wait status. As in a shell, a program that cannot be started exits with 126 or 127. */
enum status child_run(const struct child_plan *plan, int *ending, struct error *err);

/* Ends this process as that wait status says. */
_Noreturn void child_end_alike(int ending);

/* As fork, for a helper that dies with this process, and blocks the signals that are passed on. */
pid_t helper_fork(const char *name);
/* Does nothing unless `helper` is above 0. */
void helper_end(pid_t helper);
