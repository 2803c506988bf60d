/* Reading one reply to ListObjectsV2. */
#pragma once

#include "backend/store/aws/xml.h"

/* Adds a key or prefix that `listing` holds, decoded if the listing says that it is encoded. False
 * if it is missing or wrongly encoded. */
bool s3_listing_add_key(struct buf *out, const struct xml *listing, const char *text);

struct s3_listing {
    struct strings keys; /* Whole keys and common prefixes, in no order. */
    bool truncated;
    char *token; /* Asks for the rest. May be NULL even so. */
};

/* False unless `text` is a whole listing. The caller releases `listing` in either case. */
bool s3_listing_parse(struct s3_listing *listing, struct span text);
void s3_listing_release(struct s3_listing *listing);
