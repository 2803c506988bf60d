/* What exec does once its client has ended: it hands in errored.tfstate, frees the lock, and
 * explains a refused write. */
#pragma once

#include <sys/stat.h>

#include "cli/client/client.h"

struct errored_file {
    char *path;
    struct stat before; /* Zeroed if there was none before the client started. */
};

void errored_file_init(struct errored_file *file, const char *folder);
void errored_file_release(struct errored_file *file);

struct finish {
    struct client *client;
    const struct name *name;
    const char *exec_id;
    const char *seen_lock_id; /* Empty if the client was never seen to hold one. */
    const struct errored_file *errored;
    bool client_failed;
};

/* It reports on standard error, also its own failures. */
void finish_run(const struct finish *finish);
