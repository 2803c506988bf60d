#include "cli/output/output.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

bool output_is_terminal(void)
{
    return isatty(STDOUT_FILENO) == 1;
}

enum status output_write(struct span bytes, struct error *err)
{
    if (bytes.len == 0 ||
        (fwrite(bytes.data, 1, bytes.len, stdout) == bytes.len && fflush(stdout) == 0)) {
        return ST_OK;
    }
    if (errno == EPIPE) {
        return error_set(err, ST_FAILED, "%s", "");
    }
    return error_set(err, ST_FAILED, "cannot write to standard output: %m");
}

enum status output_flush(struct buf *out, struct error *err)
{
    enum status status = output_write(buf_span(out), err);

    buf_release(out);
    return status;
}

void output_add_line(struct buf *out, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    SCOPED_FREE char *line = mem_vprintf(format, args);
    va_end(args);
    text_add_printable(out, span_of(line));
    buf_add_char(out, '\n');
}

void output_note(const char *format, ...)
{
    SCOPED(buf) line = {0};
    va_list args;

    va_start(args, format);
    SCOPED_FREE char *text = mem_vprintf(format, args);
    va_end(args);
    output_add_line(&line, "tfledger: %s", text);
    fputs(line.data, stderr);
}

void output_progress(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    SCOPED_FREE char *text = mem_vprintf(format, args);
    va_end(args);
    if (isatty(STDERR_FILENO) == 1) {
        fprintf(stderr, "\r\x1b[K%s", text);
    }
}

void output_clear_progress(void)
{
    output_progress("%s", "");
}

void output_add_each(struct buf *out, const char *before, const json_t *texts)
{
    for (size_t i = 0; i < json_array_size(texts); i++) {
        output_add_line(out, "%s%s", before, json_string_value(json_array_get(texts, i)));
    }
}

void output_add_lines(struct buf *out, struct buf *line, struct span bytes)
{
    for (size_t i = 0; i < bytes.len; i++) {
        if (bytes.data[i] == '\n') {
            text_add_printable(out, buf_span(line));
            buf_add_char(out, '\n');
            buf_release(line);
        } else if (bytes.data[i] != '\r') {
            buf_add(line, bytes.data[i] == '\t' ? SPAN("    ") : span_slice(bytes, i, 1));
        }
    }
}

void output_add_json(struct buf *out, const json_t *value)
{
    SCOPED_FREE char *text = mem_check(json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII));

    buf_printf(out, "%s\n", text);
}

void output_set_json(struct invocation *in, const json_t *reply)
{
    if (invocation_has(in, &flag_json)) {
        buf_truncate(&in->json, 0);
        output_add_json(&in->json, reply);
    }
}

void output_add_json_lines(struct buf *out, const json_t *values)
{
    for (size_t i = 0; i < json_array_size(values); i++) {
        SCOPED_FREE char *line =
            mem_check(json_dumps(json_array_get(values, i), JSON_COMPACT | JSON_ENSURE_ASCII));

        /* The one control character that JSON lets through. */
        for (const char *c = line; *c != '\0'; c++) {
            buf_add(out, *c == '\x7f' ? SPAN("\\u007f") : (struct span){c, 1});
        }
        buf_add_char(out, '\n');
    }
}
