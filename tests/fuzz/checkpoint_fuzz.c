/* A checkpoint that parses reads back the same from how it is printed. */
#include <assert.h>

#include "cli/checkpoint.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(checkpoint) first = {0};
    SCOPED(checkpoint) second = {0};
    SCOPED(buf) text = {0};
    struct error err;

    if (checkpoint_parse((struct span){(const char *)data, size}, &first, &err) != ST_OK) {
        return 0;
    }
    checkpoint_add_start(&text, "id");
    for (void *at = json_object_iter(first.heads); at != NULL;
         at = json_object_iter_next(first.heads, at)) {
        checkpoint_add_head(&text, json_object_iter_key(at), json_object_iter_value(at));
    }
    checkpoint_add_end(&text, json_object_size(first.heads));
    enum status status = checkpoint_parse(buf_span(&text), &second, &err);
    assert(status == ST_OK && json_equal(first.heads, second.heads));
    return 0;
}
