/* Reads any bytes as a stored object. */
#include <assert.h>

#include "backend/journal/entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(buf) object = {0};
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;
    struct error err;

    buf_add(&object, (struct span){(const char *)data, size});
    entry_number_of_file(buf_text(&object));
    entry_decode("states/app/versions", 1, buf_span(&object), &entry);
    entry_unlock(&entry, NULL);
    assert((entry.record == NULL) == (entry.damage != NULL));
    assert(entry.damage != NULL || !entry_header_is_cut(buf_span(&object)));
    if (entry_open_body(&entry, &object, &body, &err) == ST_OK && body != NULL) {
        assert(entry_matches(&entry, body));
    }
    return 0;
}
