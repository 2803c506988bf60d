/* One command of Terraform or OpenTofu under exec, from finding its state to freeing its lock. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/buf.h"
#include "settings/settings.h"

struct exec_request {
    const struct strings *words; /* The client, and its arguments. */
    const char *folder;
    const struct settings *settings;
    const char *expect;   /* A pattern, or NULL. */
    const char *audience; /* May be NULL. */
    bool allow_destroy;

    /* For a client that another program has started: see intercept.h. Otherwise 0 and NULL. */
    pid_t first_exec;
    const char *script;
    FILE *notes;
};

/* Gives the client's wait status. After a failure, the client was not started. */
enum status exec_run_client(const struct exec_request *request, int *ending, struct error *err);
