/* The records of the journals of tokens, logins and sessions. docs/reference/format.md gives the
 * members. */
#pragma once

#include "backend/ledger/records/authorship.h"
#include "base/digest.h"

/* The credential that a login or a session came from. A stored token has only `grants`. */
#define PARENT_FIELDS(X)                                                                           \
    X(text_or_null, credential)                                                                    \
    X(json, grants)                                                                                \
    X(text_or_null, token_sha256)                                                                  \
    X(text_or_null, certificate)                                                                   \
    X(json, claims)                                                                                \
    X(flag, from_provider)
CODEC_DECLARE(parent, PARENT_FIELDS)

#define TOKEN_RECORD_FIELDS(X)                                                                     \
    X(kind, kind)                                                                                  \
    X(authorship_inline, by)                                                                       \
    X(parent_inline, parent)                                                                       \
    X(text_or_null, name)                                                                          \
    X(text_or_null, description)                                                                   \
    X(text_or_null, secret_sha256)                                                                 \
    X(text_or_null, admin_proof)                                                                   \
    X(text_or_null, expires)                                                                       \
    X(text_or_null, token_expires)                                                                 \
    X(text_or_null, old_secret_expires)                                                            \
    X(text_or_null, binding)                                                                       \
    X(number_or_zero, session)                                                                     \
    X(number_or_zero, needed_from)
CODEC_DECLARE(token_record, TOKEN_RECORD_FIELDS)

/* Reads a member that holds a digest. False for NULL. */
bool token_record_digest(const char *member, struct sha256 *digest);
