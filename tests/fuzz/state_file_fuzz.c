/* A file is refused with a message, or gives a state that reads again as the same bytes. */
#include <assert.h>
#include <string.h>

#include "migrate/state_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(buf) bytes = {0};
    SCOPED(buf) clean = {0};
    SCOPED(content) first = {0};
    SCOPED(content) again = {0};
    struct error err;

    buf_add(&bytes, (struct span){(const char *)data, size});
    if (state_file_parse(&bytes, &first, &err) != ST_OK) {
        assert(strlen(err.message) > 0);
        return 0;
    }
    body_add_to(first.body, &clean);
    assert(state_file_parse(&clean, &again, &err) == ST_OK);
    assert(sha256_equals(first.body->digest, again.body->digest));
    return 0;
}
