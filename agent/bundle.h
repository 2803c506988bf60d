/* Gzip tar archives: the configuration that a client uploads, and what a plan hands to its apply.
 * Both directions keep the same rules, so what was packed can be unpacked. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct bundle_limits {
    int64_t bytes;   /* Of all files, unpacked. */
    int64_t entries; /* Files, folders and links. */
};

/* Fills the open, empty folder `root` with files, folders, and links that stay inside it.
 * ST_INVALID: the archive is damaged, passes a limit or holds anything else. What was unpacked
 * until then stays. */
enum status bundle_unpack(struct span archive, int root, struct bundle_limits limits,
                          struct error *err);

struct bundle_packing {
    struct bundle_limits limits;
    size_t packed_max_bytes;
    struct strings skipped;     /* Paths to leave out, with all below them. */
    struct strings unsupported; /* Output: paths left out because unpacking refuses them. */
};

void bundle_packing_release(struct bundle_packing *packing);

/* Never follows a link. ST_INVALID: it passes a limit. */
enum status bundle_pack(int root, struct bundle_packing *packing, struct buf *archive,
                        struct error *err);
