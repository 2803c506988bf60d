/* A version as /v1 gives it, and as an export's records hold it. */
#pragma once

#include "backend/ledger/records/version.h"

#define VERSION_ROW_FIELDS(X)                                                                      \
    X(number, version)                                                                             \
    X(version_inline, record)                                                                      \
    X(json, purged)                                                                                \
    /* In an export: the digest of the content, or why there is no content. */                     \
    X(text_or_null, sha256)                                                                        \
    X(text_or_null, missing)
CODEC_DECLARE(version_row, VERSION_ROW_FIELDS)
