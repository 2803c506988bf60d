/* Delivers to one receiver, in order, from a bounded queue and a thread of its own. Safe from any
 * thread. Nothing of the URL is logged: it is often the receiver's only credential. */
#pragma once

#include "base/log.h"

enum {
    SENDER_QUEUE_MAX = 1000,
    SENDER_ATTEMPTS = 10,
};

/* Pointers are borrowed. */
struct sender_options {
    const char *name;
    const char *url;
    const char *secret;     /* NULL: deliveries are not signed. */
    const char *ca_file;    /* May be NULL. */
    int64_t first_pause_ms; /* Each later one is twice as long. */
    const struct log *log;
};

struct sender_counts {
    _Atomic int64_t delivered;
    _Atomic int64_t failed_attempts;
    _Atomic int64_t given_up;
    _Atomic int64_t overflowed;
    _Atomic int64_t queued;
};

struct sender *sender_new(const struct sender_options *options);

/* Gives what is queued a last two seconds, without waiting for that. */
void sender_stop(struct sender *sender);
/* Stops it, and waits. */
void sender_free(struct sender *sender);

/* Never waits. With a full queue, the message is dropped. */
void sender_send(struct sender *sender, const char *id, const char *event, struct span body);

const struct sender_counts *sender_counts(const struct sender *sender);
