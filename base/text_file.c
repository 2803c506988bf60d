#include "base/text_file.h"

#include <iconv.h>
#include <locale.h>
#include <string.h>
#include <wctype.h>

#include "base/file.h"
#include "base/text.h"

#define UTF8_MARK "\xef\xbb\xbf"

static enum status convert_utf16(struct buf *text, struct error *err)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    struct buf out = {0};
    char *from = text->data;
    size_t left = text->len;
    size_t room = text->len / 2 * 3;

    if ((intptr_t)converter == -1) {
        return error_set(err, ST_INVALID, "iconv cannot read UTF-16 here (%m); save it as UTF-8");
    }
    char *to = buf_reserve(&out, room);
    iconv(converter, &from, &left, &to, &room);
    iconv_close(converter);
    buf_advance(&out, (size_t)(to - out.data));
    explicit_bzero(text->data, text->len);
    buf_move(text, &out);
    return left == 0 ? ST_OK
                     : error_set(err, ST_INVALID,
                                 "it is UTF-16, but is cut short or damaged; save it again");
}

enum status text_decode(struct buf *text, struct error *err)
{
    struct span start = buf_span(text);

    if (span_starts_with(start, UTF8_MARK)) {
        memmove(text->data, text->data + strlen(UTF8_MARK), text->len - strlen(UTF8_MARK));
        buf_truncate(text, text->len - strlen(UTF8_MARK));
    } else if (span_starts_with(start, "\xff\xfe") || span_starts_with(start, "\xfe\xff")) {
        return convert_utf16(text, err);
    }
    return ST_OK;
}

enum status text_file_read(const char *path, size_t limit, struct buf *text, struct error *err)
{
    enum status status = file_read(path, limit, text, err);
    int line = 1;

    if (status != ST_OK || text_decode(text, err) != ST_OK) {
        return status != ST_OK ? status : error_wrap(err, ST_INVALID, "%s", path);
    }
    for (size_t i = 0; i < text->len; i++) {
        line += text->data[i] == '\n';
        if (text->data[i] == '\0') {
            return error_set(err, ST_INVALID,
                             "%s:%d: this is not text, or is UTF-16 without a byte order mark; "
                             "save the file as UTF-8",
                             path, line);
        }
    }
    return ST_OK;
}

static bool is_comment(struct span text)
{
    return span_starts_with(text, "#") || span_starts_with(text, ";");
}

/* Several CRs before an LF, as after a second conversion for Windows, are one line ending. */
static struct span take_line(struct span *rest)
{
    size_t len = 0;

    while (len < rest->len && rest->data[len] != '\r' && rest->data[len] != '\n') {
        len++;
    }
    size_t end = len;
    while (end < rest->len && rest->data[end] == '\r') {
        end++;
    }
    struct span line = span_slice(*rest, 0, len);
    *rest =
        span_slice(*rest, (end < rest->len && rest->data[end] == '\n' ? end : len) + 1, SIZE_MAX);
    /* Files that were joined have a byte order mark in the middle. */
    return span_slice(line, span_starts_with(line, UTF8_MARK) ? strlen(UTF8_MARK) : 0, SIZE_MAX);
}

bool lines_next(struct lines *lines, struct span *line)
{
    while (lines->rest.len > 0) {
        struct span whole = take_line(&lines->rest);

        lines->number++;
        *line = span_trim(whole);
        if (line->len > 0 && !is_comment(*line)) {
            lines->indent = (size_t)(line->data - whole.data);
            return true;
        }
    }
    return false;
}

/* Whether each character beyond ASCII is a letter or a digit. */
static bool needs_no_quotes(struct span text)
{
    locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    bool fits = true;

    for (uint32_t point = 0; fits && text.len > 0;) {
        fits = !text_next_char(&text, &point) || point < 0x80 ||
               (unicode != NULL && iswalnum_l(point, unicode));
    }
    if (unicode != NULL) {
        freelocale(unicode);
    }
    return fits;
}

static enum status parse_quoted(struct span text, struct typed_value *value, struct error *err)
{
    const char *close = memchr(text.data + 1, text.data[0], text.len - 1);
    size_t end = close == NULL ? 0 : (size_t)(close - text.data);
    struct span tail = span_trim(span_slice(text, end + 1, SIZE_MAX));

    if (close == NULL || (tail.len > 0 && !is_comment(tail))) {
        return error_set(err, ST_INVALID,
                         "the value must end with the quote that it starts with; there are no "
                         "escapes, so put a value that holds one kind of quote in the other kind");
    }
    *value = (struct typed_value){span_slice(text, 1, end - 1), .is_quoted = true};
    return ST_OK;
}

enum status typed_value_parse(struct span text, struct typed_value *value, struct error *err)
{
    size_t len = 0;

    text = span_trim(text);
    if (span_starts_with(text, "\"") || span_starts_with(text, "'")) {
        return parse_quoted(text, value, err);
    }
    while (len < text.len &&
           !(is_comment(span_slice(text, len, 1)) &&
             (len == 0 || text.data[len - 1] == ' ' || text.data[len - 1] == '\t'))) {
        len++;
    }
    *value = (struct typed_value){span_trim(span_slice(text, 0, len)),
                                  .comment = span_slice(text, len, SIZE_MAX)};
    if (!needs_no_quotes(value->text)) {
        return error_set(err, ST_INVALID,
                         "the value holds a no-break space, curly quotes or another sign beyond "
                         "ASCII; retype the line, or put the value in straight quotes if the sign "
                         "belongs there");
    }
    return ST_OK;
}
