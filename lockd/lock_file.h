/* What a lock's file holds: one line of JSON. */
#pragma once

#include "lockd/locks.h"

struct lock_file {
    struct lock lock; /* Without `age_ms` and `idle_ms`. */
    int64_t renewed_ms;
    int64_t ttl_ms; /* Counted from `ttl_from_ms`. */
    int64_t ttl_from_ms;
};

void lock_file_release(struct lock_file *file);

void lock_file_format(const struct lock_file *file, struct buf *out);

/* False, with `file` untouched, unless every member is there and in range. */
bool lock_file_parse(struct span text, struct lock_file *file);
