/* The organization acme on HCP Terraform, after its API documentation. It takes the token s3cret.
 * `app` has versions, `new` has none, `busy` is locked, and `late` gets locked once it is listed.
 */
#pragma once

#include "tests/support/mock_http.h"

struct fake_hcp {
    const char *archive; /* Where downloads are redirected to. */
    const char *folder; /* Holds each version, named by its serial. NULL: its content is /SERIAL. */
    unsigned limited;   /* This many requests get a 429. */
    bool is_calm;       /* Only `app` and `new` are listed, and no version has expired. */
    bool token_leaked;
};

mock_handler fake_hcp_serve;
mock_handler fake_hcp_serve_archive;
