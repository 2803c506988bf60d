/* An organization on HCP Terraform or Terraform Enterprise: hcp://HOST/ORGANIZATION. */
#pragma once

#include "base/doc.h"
#include "migrate/source.h"

extern const struct source_driver source_hcp;

/* Adds the version that an object of the API describes, unless it never became a state. */
void hcp_add_version(struct source_versions *versions, const json_t *object);
