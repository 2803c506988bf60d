/* What the JWT of a CI job says of where it runs. */
#pragma once

#include "base/doc.h"

/* Gives a new object for verified_context_decode, or NULL unless the claims name a repository as
 * GitHub's or GitLab's do. */
json_t *job_claims_read(const json_t *claims);
