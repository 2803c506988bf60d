/* Matching a path against a route's pattern. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct path_parts {
    struct span name; /* What {name} took: any text, slashes included. */
    struct span id;   /* What {id} took: one segment, as for the next two. */
    struct span org;
    struct span secret;
};

/* A pattern has each slot at most once, and none before {name}. One trailing slash on the path is
 * ignored. */
bool pattern_match(const char *pattern, const char *path, struct path_parts *parts);

bool pattern_has_name(const char *pattern);
