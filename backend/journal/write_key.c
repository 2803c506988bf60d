/* Which key a new body is encrypted under. */
#include "backend/journal/encryption.h"
#include "backend/journal/internal.h"

enum {
    /* A node without keys learns within this time that another has turned encryption on. */
    PLAIN_TRUSTED_MS = 10 * 1000,
};

enum status journals_choose_key(struct journals *journals, const struct entry *neighbour,
                                const struct key **key, struct error *err)
{
    int64_t now_ms = clock_steady_ms(journals->clock);

    if (journals->shared->keys != NULL) {
        *key = keys_newest(journals->shared->keys);
        return ST_OK;
    }
    if (now_ms < journals->shared->plain_until_ms && neighbour->secrets.state != SEAL_NEEDS_KEY) {
        return ST_OK;
    }
    enum status status = encryption_check(journals->store, NULL, err);
    if (status == ST_OK) {
        status = entry_check_key(neighbour, err);
    }
    journals->shared->plain_until_ms = status == ST_OK ? now_ms + PLAIN_TRUSTED_MS : INT64_MIN;
    return status;
}
