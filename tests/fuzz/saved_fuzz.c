/* A file gives the same result however it is cut, and a state that is read from one is clean. */
#include <assert.h>
#include <string.h>

#include "migrate/saved.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static enum status read_saved(struct span bytes, size_t cut, struct content *content,
                              struct error *err)
{
    struct saved *saved = saved_new();

    saved_add(saved, span_slice(bytes, 0, cut), err);
    saved_add(saved, span_slice(bytes, cut, SIZE_MAX), err);
    enum status status = saved_finish(saved, content, err);
    saved_free(saved);
    return status;
}

static void collect(void *text, struct span bytes)
{
    buf_add(text, bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    SCOPED(content) whole = {0};
    SCOPED(content) pieced = {0};
    SCOPED(content) again = {0};
    SCOPED(buf) clean = {0};
    struct error err;
    enum status status = read_saved(bytes, 0, &whole, &err);

    assert(read_saved(bytes, size == 0 ? 0 : data[size / 2] % size, &pieced, &err) == status);
    if (status != ST_OK) {
        assert(strlen(err.message) > 0);
        return 0;
    }
    body_visit(whole.body, collect, &clean);
    assert(read_saved(buf_span(&clean), 1, &again, &err) == ST_OK);
    assert(sha256_equals(whole.body->digest, pieced.body->digest));
    assert(sha256_equals(whole.body->digest, again.body->digest));
    return 0;
}
