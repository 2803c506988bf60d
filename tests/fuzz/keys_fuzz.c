/* A key file gives keys that can be found by their ids, or a message that shows none of it. */
#include <assert.h>
#include <string.h>

#include "backend/journal/keys.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct keys *keys = NULL;
    struct error err;

    if (keys_parse((struct span){(const char *)data, size}, &keys, &err) != ST_OK) {
        for (const char *at = err.message; *at != '\0'; at++) {
            assert(strspn(at, "0123456789abcdefABCDEF") < 8);
        }
        assert(keys == NULL);
        return 0;
    }
    SCOPED(key) key = {0};
    const struct key *newest = keys_newest(keys);
    bool found = keys_find(keys, &newest->id, &key);

    assert(found && memcmp(key.secret.bytes, newest->secret.bytes, CIPHER_KEY_SIZE) == 0);
    keys_free(keys);
    return 0;
}
