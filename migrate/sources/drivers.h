/* The kinds of source. Each has a file in this folder, and a place in table.c. */
#pragma once

#include "migrate/source.h"

extern const struct source_driver source_bucket;   /* As the s3 backend left it. Sends only GET. */
extern const struct source_driver source_exported; /* A folder that `tfledger export` wrote. */
extern const struct source_driver source_folder;   /* A tree of folders with local states. */
extern const struct source_driver source_hcp;      /* HCP Terraform or Terraform Enterprise. */
extern const struct source_driver source_http;     /* One state on an http backend, or GitLab. */
extern const struct source_driver source_store;    /* Another tfledger store. */
