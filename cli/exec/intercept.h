/* Terragrunt, make or a script starts the client itself, perhaps many times and in many folders. So
 * exec puts scripts named `tofu` and `terraform` first on its PATH, and each of them runs exec
 * again for one command of the real client. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "cli/command.h"

/* Runs the invocation's operands in that way, and gives their wait status. */
enum status intercept_run(const struct invocation *in, int *ending, struct error *err);

/* Under intercept_run, a client that exec did not start can neither apply nor destroy. This lifts
 * that for the programs that this process starts. */
void intercept_allow_client(void);

/* One call of such a script. */
struct intercepted {
    char *script;
    char *folder;         /* Where it was called. */
    struct strings words; /* The real client, and its arguments. */
    pid_t first_exec;
    /* The first exec prints each line of this once. Terragrunt would label it as an error if it
     * came on standard error, and repeat it for each command. */
    FILE *notes;
    struct invocation in; /* With the flags and settings of the first exec. */
};

/* Also changes to the working folder of the first exec, from which its settings' paths start.
 * ST_ABSENT: the invocation's program is no such script. */
enum status intercepted_init(struct intercepted *call, const struct invocation *in,
                             struct error *err);
void intercepted_release(struct intercepted *call);
