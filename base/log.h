/* The log: one line an event, as text or JSON. Safe from any thread. Only request and command
 * boundaries log, and they pass no state content or credential. */
#pragma once

#include <stdio.h>

#include "base/clock.h"
#include "base/doc.h"

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR,
};

struct log {
    FILE *stream; /* NULL: nothing is logged. */
    bool json;
    const struct clock *clock;
};

/* Takes over `fields`, a flat object. */
void log_write(const struct log *log, enum log_level level, const char *event, json_t *fields);

/* An event with one field, `message`. */
void log_message(const struct log *log, enum log_level level, const char *event, const char *format,
                 ...) __attribute__((format(printf, 4, 5)));
