/* Delivers to one receiver, in order, from a bounded queue and a thread of its own. Safe from any
 * thread. Nothing of the URL is logged: it is often the receiver's only credential. */
#pragma once

#include "base/log.h"

enum {
    COURIER_QUEUE_MAX = 1000,
    COURIER_ATTEMPTS = 10,
};

/* Pointers are borrowed. */
struct courier_options {
    const char *name;
    const char *url;
    const char *secret;     /* NULL: deliveries are not signed. */
    const char *ca_file;    /* May be NULL. */
    int64_t first_pause_ms; /* Each later one is twice as long. */
    const struct log *log;
};

struct courier_tally {
    int64_t delivered;
    int64_t failed_attempts;
    int64_t given_up;
    int64_t overflowed;
    int64_t queued;
};

struct courier *courier_new(const struct courier_options *options);

/* Gives what is queued a last two seconds, without waiting for that. */
void courier_stop(struct courier *courier);
/* Stops it, and waits. */
void courier_free(struct courier *courier);

/* Never waits. With a full queue, the message is dropped. */
void courier_send(struct courier *courier, const char *id, const char *event, struct span body);

struct courier_tally courier_tally(struct courier *courier);
