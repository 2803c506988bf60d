/* What a bucket's set-up means for a store in it: lifecycle rules, versioning, and the clock. */
#pragma once

#include "backend/store/s3/client.h"

/* For a store whose keys start with `root`. Only reads. */
void s3_inspect(struct s3_client *client, const char *root, struct findings *findings);

/* The part of it that judges a lifecycle configuration. */
void s3_inspect_lifecycle(struct span document, const char *root, struct findings *findings);
