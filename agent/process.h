/* Runs one program and watches over it. A shell starts it, from a script on its standard input. So
 * its environment is on no command line, and never that of the sandbox's own processes. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct process {
    const struct strings *wrapper;     /* The sandbox's command line. Empty: there is none. */
    const struct strings *environment; /* All of it, each NAME=VALUE. A later one wins. */
    const struct strings *words;
    const char *folder;

    /* Is given what it prints, as it comes. */
    void (*print)(void *self, struct span bytes);
    /* Is asked several times a second. True sends the program SIGINT, once; if it has not ended
     * after `grace_ms`, it is killed. */
    bool (*must_stop)(void *self);
    void *self;
    int64_t grace_ms;

    /* If set, takes standard output in place of `print`. */
    struct buf *output;
    size_t output_max_bytes;
};

struct process_end {
    int code; /* As a shell gives it: 128 and up for a signal. */
    bool interrupted;
    bool killed;
};

/* Whatever it started ends with it, and it ends with the calling thread.
 * ST_FAILED: the sandbox or the shell did not start. ST_INVALID: too much output. */
enum status process_run(const struct process *process, struct process_end *end, struct error *err);

/* The real path of a program, which is looked for on PATH if `name` has no slash; or NULL. For the
 * caller to free. */
char *process_find_program(const char *name);
