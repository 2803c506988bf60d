/* What a check-up of a service found, and how to mend it. */
#pragma once

#include <stddef.h>

enum finding_level {
    FINDING_OK,
    FINDING_UNKNOWN, /* It could not be checked, as when a permission hides a setting. */
    FINDING_WARNING,
    FINDING_FAILURE,
};

struct finding {
    enum finding_level level;
    const char *check; /* A literal, such as "store.lifecycle". */
    char *message;
    char *remedy; /* NULL when there is nothing to do. */
};

struct findings {
    struct finding *items;
    size_t count;
};

void findings_add(struct findings *findings, enum finding_level level, const char *check,
                  const char *remedy, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
void findings_release(struct findings *findings);
