#include "backend/auth/records.h"

CODEC_DEFINE(parent, PARENT_FIELDS)
CODEC_DEFINE(token_record, TOKEN_RECORD_FIELDS)

bool token_record_digest(const char *member, struct sha256 *digest)
{
    return member != NULL && sha256_from_hex(member, digest);
}
