/* Asks GitHub Actions for the JWT of the job that this process is part of. */
#pragma once

#include "settings/credential.h"

/* Outside such a job, it succeeds and leaves `credential` zeroed. `ca_file` may be NULL. */
enum status github_jwt_request(const char *audience, const char *ca_file,
                               struct credential *credential, struct error *err);
