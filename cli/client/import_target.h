/* The server as a migration's target. */
#pragma once

#include <pthread.h>

#include "cli/client/client.h"
#include "migrate/target.h"

struct import_target {
    struct target target;
    struct client *client;
    const char *reason;

    /* An upload is unpacked in memory, so only so many bytes are under way at once. */
    pthread_mutex_t mutex;
    pthread_cond_t has_room;
    int64_t bytes_under_way;
};

/* Borrows `client`, and `reason`, which may be NULL. */
void import_target_init(struct import_target *server, struct client *client, const char *reason);
void import_target_release(struct import_target *server);
