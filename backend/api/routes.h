/* The one table of routes. The dispatcher enforces its columns before a handler runs. */
#pragma once

#include "backend/api/intake.h"
#include "backend/http/pattern.h"

/* What a caller needs on the route's {name}, or on the whole server if it has none. A route that
 * leaves this out is open to nobody. */
enum access {
    MAY_NOBODY,
    MAY_OUTPUTS = ACTION_OUTPUTS,
    MAY_AUDIT = ACTION_AUDIT,
    MAY_READ = ACTION_READ,
    MAY_LOCK = ACTION_LOCK,
    MAY_WRITE = ACTION_WRITE,
    MAY_ADMIN = ACTION_ADMIN,
    MAY_SIGNED_IN, /* The handler shows each caller only what access_allows. */
    MAY_ANYBODY,
};

struct route {
    const char *methods; /* Separated by spaces. */
    const char *pattern;
    handler *handle;
    enum access access;
    enum body_kind body;
    bool in_lockd; /* Also served where only the locks are. */
};

extern const struct route routes[];
extern const size_t route_count;

/* The first pattern that matches the path decides which methods there are; `allowed` gets them.
 * ST_REFUSED: CAUSE_UNKNOWN_PATH or CAUSE_WRONG_METHOD. */
enum status route_find(const char *method, const char *path, bool locks_only,
                       const struct route **route, struct path_parts *parts, struct buf *allowed,
                       struct error *err);
