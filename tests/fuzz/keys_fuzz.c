/* A key file gives keys that can be found by their ids, or a message that shows none of it. */
#include <assert.h>
#include <string.h>

#include "backend/journal/key_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(key_file) file = {0};
    struct error err;

    if (key_file_parse((struct span){(const char *)data, size}, &file, &err) != ST_OK) {
        for (const char *at = err.message; *at != '\0'; at++) {
            assert(strspn(at, "0123456789abcdefABCDEF") < 8);
        }
        assert(file.lines == NULL);
        return 0;
    }
    const struct key_line *newest = &file.lines[file.count - 1];

    assert(key_file_find(&file, &newest->id) == newest);
    return 0;
}
