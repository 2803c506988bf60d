/* The object that marks a store as ours, and names its format version. */
#pragma once

#include "backend/store/store.h"
#include "base/clock.h"
#include "base/random.h"

#define MARKER_KEY "tfledger.json"

enum {
    MARKER_FORMAT = 1
};

struct marker {
    char store_id[RANDOM_ID_SIZE];
};

enum marker_use {
    MARKER_READ,   /* Writes nothing. */
    MARKER_SERVE,  /* Also checks that the store refuses to create a key twice. */
    MARKER_CREATE, /* The same, after marking a store that has no marker. */
};

/* ST_ABSENT: there is no marker.
 * ST_FAILED: the format is a later release's, or the store lets a create overwrite. */
enum status marker_open(struct store *store, enum marker_use use, const struct clock *clock,
                        struct marker *marker, struct error *err);
