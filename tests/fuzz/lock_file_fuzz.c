/* A lock file that is accepted can be written and read again without a change. */
#include <assert.h>

#include "base/text.h"
#include "lockd/lock_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    SCOPED(lock_file) file = {0};
    SCOPED(lock_file) again = {0};
    SCOPED(buf) text = {0};

    if (!lock_file_parse((struct span){(const char *)data, size}, &file)) {
        return 0;
    }
    lock_file_format(&file, &text);
    bool parsed = lock_file_parse(buf_span(&text), &again);
    assert(parsed && text_equals(again.lock.name, file.lock.name));
    assert(text_equals(again.lock.id, file.lock.id) &&
           text_equals(again.lock.info, file.lock.info));
    assert(again.lock.base == file.lock.base && again.lock.taken_ms == file.lock.taken_ms);
    assert(again.renewed_ms == file.renewed_ms && again.ttl_ms == file.ttl_ms);
    assert(again.ttl_from_ms == file.ttl_from_ms);
    return 0;
}
