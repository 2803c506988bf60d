/* A version as /v1 gives it, and as an export's records hold it. */
#pragma once

#include "backend/ledger/records/version.h"

#define VERSION_ROW_FIELDS(X)                                                                      \
    X(number, version)                                                                             \
    X(version_inline, record)                                                                      \
    X(text_or_null, original_time)                                                                 \
    X(lock_view, holder)                                                                           \
    X(json, purged)                                                                                \
    /* In an export: the digest of the content, or why there is no content. */                     \
    X(text_or_null, sha256)                                                                        \
    X(text_or_null, missing)
CODEC_DECLARE(version_row, VERSION_ROW_FIELDS)

/* When it was first written, which for an import was at its source. Empty if it is damaged. */
const char *version_row_written_at(const struct version_row *row);
