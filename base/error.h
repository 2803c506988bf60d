/* A status, plus a message that each layer prefixes with what it was doing. A message names the
 * cause and the next step, and never holds state content or a credential. */
#pragma once

#include "base/cause.h"

enum status {
    ST_OK,
    ST_ABSENT,      /* It is known not to be there. Never the result of a fault. */
    ST_EXISTS,      /* The key is taken. */
    ST_CHANGED,     /* It is no longer what the caller read. */
    ST_LOCKED,      /* Another ID holds the lock. */
    ST_REFUSED,     /* A rule forbids it; the error's `cause` says which. */
    ST_INVALID,     /* Bad input, or a bad setting. */
    ST_DAMAGED,     /* What is stored fails its checks. */
    ST_UNSURE,      /* A change may have landed, or may still land. */
    ST_UNAVAILABLE, /* A service failed, and trying again may help. */
    ST_FAILED,      /* A service failed, and will until an operator acts. */
};

enum {
    ERROR_MESSAGE_SIZE = 2048
};

struct error {
    enum cause cause; /* Meaningful with ST_REFUSED only; but CAUSE_REWOUND comes with ST_FAILED. */
    char message[ERROR_MESSAGE_SIZE];
};

void error_format(struct error *err, enum cause cause, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void error_prefix(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));
void error_append(struct error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline enum status status_pass(enum status status)
{
    return status;
}

/* Each yields its status. They are macros so that static analysis can see that it does. The
 * arguments may include the error's own message. */
#define error_set(err, status, ...)                                                                \
    (error_format(err, CAUSE_NONE, __VA_ARGS__), status_pass(status))
#define error_refuse(err, cause, ...)                                                              \
    (error_format(err, cause, __VA_ARGS__), status_pass(ST_REFUSED))
/* Puts "what: " in front of the message. */
#define error_wrap(err, status, ...) (error_prefix(err, __VA_ARGS__), status_pass(status))

/* What to tell a caller about a failure. Only a refusal can lead to "not found". */
enum cause error_cause(enum status status, const struct error *err);
