/* Listing a folder, over as many requests as it takes. */
#pragma once

#include "backend/store/s3/client.h"

/* The store's `list`, for a store whose keys start with `root`. */
enum status s3_list(struct s3_client *client, const char *root, const struct store_query *query,
                    struct store_page *page, struct error *err);
