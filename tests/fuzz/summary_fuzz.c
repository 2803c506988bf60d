/* The summary does not depend on where the text is cut, and its extents hold what it says. */
#include <assert.h>

#include "backend/tfstate/summary.h"
#include "base/text.h"
#include "tests/support/scan_trace.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_extents(struct span text, const struct tfstate_summary *summary)
{
    struct tfstate_extent at = summary->serial_at;
    SCOPED(buf) trace = {0};
    int64_t serial = -1;

    text_to_number(span_slice(text, (size_t)at.offset, (size_t)at.len), INT64_MAX, &serial);
    assert(serial == summary->serial && serial >= 0 && serial <= TFSTATE_SERIAL_MAX);
    at = summary->outputs_at;
    if (at.len > 0) {
        struct span outputs = span_slice(text, (size_t)at.offset, (size_t)at.len);
        enum status status = scan_trace(outputs, SCAN_UNCUT, SCAN_PLAIN, 0, &trace);

        assert(status == ST_OK && outputs.data[0] == '{');
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span text = {(const char *)data, size};
    struct tfstate_reader *reader = tfstate_reader_new(TFSTATE_DEPTH_DEFAULT);
    struct tfstate_summary summary;
    struct error err;
    SCOPED(buf) whole = {0};
    SCOPED(buf) cut = {0};

    scan_trace_summary(text, SCAN_UNCUT, &whole);
    scan_trace_summary(text, (struct scan_cuts){size % 7, 1 + size % 41}, &cut);
    assert(buf_equals(&cut, buf_span(&whole)));
    tfstate_reader_add(reader, text);
    if (tfstate_reader_finish(reader, &summary, &err) == ST_OK) {
        check_extents(text, &summary);
    }
    tfstate_reader_free(reader);
    return 0;
}
