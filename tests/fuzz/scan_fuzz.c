/* The scanner gives one answer, whatever the method and wherever the text is cut. */
#include <assert.h>

#include "tests/support/scan_trace.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    struct scan_cuts cuts = {size / 3, 1 + size % 41};
    size_t depth = size % 5;
    SCOPED(buf) plain = {0};
    SCOPED(buf) other = {0};

    enum status status = scan_trace(text, SCAN_UNCUT, SCAN_PLAIN, depth, &plain);
    scan_trace(text, SCAN_UNCUT, SCAN_VECTOR, depth, &other);
    assert(buf_equals(&other, buf_span(&plain)));
    scan_trace(text, cuts, SCAN_VECTOR, depth, &other);
    assert(buf_equals(&other, buf_span(&plain)));
    enum status deeper = scan_trace(text, cuts, SCAN_PLAIN, depth + 3, &other);
    assert(deeper == status);
    return 0;
}
