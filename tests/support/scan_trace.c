#include "tests/support/scan_trace.h"

#include <inttypes.h>
#include <string.h>

#include "backend/tfstate/summary.h"

static void feed(struct span text, struct scan_cuts cuts, struct scanner *scanner,
                 struct tfstate_reader *reader)
{
    for (size_t len = cuts.first; text.len > 0; len = cuts.step) {
        struct span piece = span_slice(text, 0, len);
        SCOPED_FREE char *copy = mem_alloc(piece.len);

        piece.data = memcpy(copy, piece.data, piece.len);
        if (scanner != NULL) {
            scanner_add(scanner, piece);
        } else {
            tfstate_reader_add(reader, piece);
        }
        text = span_slice(text, piece.len, SIZE_MAX);
    }
}

static void add_text(struct buf *trace, const struct scan_text *text)
{
    buf_add(trace, scan_text_span(text));
    buf_add_text(trace, text->clipped ? "..." : "");
}

static void note_value(void *trace, const struct scan_value *value)
{
    static const char letters[] = "0ftnsao";

    buf_printf(trace, "%zu.%" PRId64 " %c %" PRId64 "-%" PRId64 " ", value->depth, value->index,
               letters[value->type], value->start, value->end);
    if (value->parent != NULL && value->parent->type == SCAN_OBJECT) {
        buf_printf(trace, "%" PRId64 ":", value->key_start);
    }
    add_text(trace, &value->key);
    buf_add_char(trace, '=');
    add_text(trace, &value->text);
    buf_add_char(trace, '\n');
}

enum status scan_trace(struct span text, struct scan_cuts cuts, enum scan_method method,
                       size_t depth, struct buf *trace)
{
    struct scan_visitor visitor = {NULL, note_value, trace, depth};
    struct scanner *scanner = scanner_new(visitor, TFSTATE_DEPTH_DEFAULT, method);
    struct error err;

    buf_truncate(trace, 0);
    feed(text, cuts, scanner, NULL);
    enum status status = scanner_finish(scanner, &err);
    if (status != ST_OK) {
        buf_printf(trace, "%s: %s", cause_name(err.cause), err.message);
    }
    scanner_free(scanner);
    return status;
}

static void add_extent(struct buf *trace, struct span text, struct tfstate_extent extent)
{
    buf_add(trace, span_slice(text, (size_t)extent.offset, (size_t)extent.len));
}

enum status scan_trace_summary(struct span text, struct scan_cuts cuts, struct buf *trace)
{
    struct tfstate_reader *reader = tfstate_reader_new(TFSTATE_DEPTH_DEFAULT);
    struct tfstate_summary summary;
    struct error err;

    buf_truncate(trace, 0);
    feed(text, cuts, NULL, reader);
    enum status status = tfstate_reader_finish(reader, &summary, &err);
    tfstate_reader_free(reader);
    if (status != ST_OK) {
        buf_printf(trace, "%s: %s", cause_name(err.cause), err.message);
        return status;
    }
    buf_printf(trace,
               "serial=%" PRId64 " lineage=%s client=%s format=%" PRId64
               " encrypted=%d resources=%" PRId64 " digits=",
               summary.serial, summary.lineage, summary.client_version, summary.format,
               summary.encrypted, summary.resources);
    add_extent(trace, text, summary.serial_at);
    buf_add_text(trace, " outputs=");
    add_extent(trace, text, summary.outputs_at);
    buf_add_char(trace, ';');
    return ST_OK;
}
