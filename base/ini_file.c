#include "base/ini_file.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "base/buf.h"

#define BLANKS " \t"
#define UTF8_BOM "\xEF\xBB\xBF"
#define NOT_AN_ENTRY "expected `name = value` on one line, or a comment that starts with #"

enum {
    FILE_MAX_BYTES = 1024 * 1024
};

struct reading {
    char *rest;
    char *value; /* All that follows the current line's separator. */
    const char *section;
    const char *whole_key; /* Of the current line, if inih would end it early. */
    int line;
    ini_visitor *visit;
    void *self;
    struct error *err;
    bool failed;
};

/* Reads to the end, whatever size the file claims, so that a pipe will do. */
static enum status load(const char *path, struct buf *text, struct error *err)
{
    FILE *file = fopen(path, "re");

    if (file == NULL) {
        return error_set(err, ST_INVALID, "cannot read %s: %m", path);
    }
    buf_advance(text, fread(buf_reserve(text, FILE_MAX_BYTES + 1), 1, FILE_MAX_BYTES + 1, file));
    int fault = ferror(file) ? errno : 0;
    fclose(file);
    if (fault != 0) {
        return error_set(err, ST_INVALID, "cannot read %s: %s", path, strerror(fault));
    }
    /* What a template that failed leaves behind. The defaults would serve another store. */
    if (text->len == strspn(text->data, BLANKS "\r\n")) {
        return error_set(err, ST_INVALID, "%s is empty; if that is meant, put a comment in it",
                         path);
    }
    if (text->len > FILE_MAX_BYTES) {
        return error_set(err, ST_INVALID, "%s is over 1 MiB; is it the right file?", path);
    }
    return ST_OK;
}

static enum status check_encoding(const char *path, struct span text, struct error *err)
{
    if (span_starts_with(text, "\xFF\xFE") || span_starts_with(text, "\xFE\xFF") ||
        (text.len >= 2 && (text.data[0] == '\0') != (text.data[1] == '\0'))) {
        return error_set(err, ST_INVALID, "%s is saved as UTF-16; save it as UTF-8", path);
    }
    if (memchr(text.data, '\0', text.len) != NULL) {
        return error_set(err, ST_INVALID, "%s is not text; save it as UTF-8", path);
    }
    return ST_OK;
}

static bool is_comment(const char *text)
{
    return text[0] == '#' || text[0] == ';';
}

/* Without its indentation, which inih would take for a continuation. */
static char *take_line(struct reading *reading)
{
    char *line = reading->rest;
    char *end = line + strcspn(line, "\r\n");
    size_t returns = strspn(end, "\r");

    reading->rest = end + (end[returns] == '\n' ? returns + 1 : (size_t)(returns > 0));
    reading->line++;
    *end = '\0';
    line += span_starts_with(span_of(line), UTF8_BOM) ? strlen(UTF8_BOM) : 0;
    return line + strspn(line, BLANKS);
}

/* inih would cut a heading at 50 bytes, and pass over one that has no entries. */
static bool take_heading(struct reading *reading, char *line, size_t len)
{
    line[len - 1] = '\0';
    reading->section = line + 1;
    struct ini_entry entry = {.line = reading->line, .section = reading->section};

    reading->failed = reading->visit(reading->self, &entry, reading->err) != ST_OK;
    return !reading->failed;
}

/* In a section, a key may hold a colon, as the claim cognito:groups does. */
static size_t find_separator(const struct reading *reading, const char *line)
{
    size_t word = strcspn(line, BLANKS "=");
    size_t equals = word + strspn(line + word, BLANKS);

    if (line[0] == '[') {
        return strcspn(line, "]");
    }
    return reading->section[0] != '\0' && line[equals] == '=' ? equals : strcspn(line, "=:");
}

/* inih is given a line only up to its separator. It would cut the value at 200 bytes, and at a ';'
 * even between quotes. */
static char *feed_line(char *room, int size, void *self)
{
    struct reading *reading = self;

    if (reading->failed || reading->rest[0] == '\0') {
        return NULL;
    }
    char *line = take_line(reading);
    size_t len = is_comment(line) ? 0 : find_separator(reading, line);

    len += len > 0 && line[len] != '\0';
    reading->value = line + len + strspn(line + len, BLANKS);
    bool has_tail = reading->value[0] != '\0' && !is_comment(reading->value);
    if (len >= (size_t)size - 2 || (has_tail && (len == 0 || line[0] == '['))) {
        error_format(reading->err, CAUSE_NONE, NOT_AN_ENTRY);
        reading->failed = true;
        return NULL;
    }
    snprintf(room, (size_t)size, "%.*s\n", (int)len, line);
    reading->whole_key = NULL;
    if (len > 0 && line[len - 1] == '=' && memchr(line, ':', len) != NULL) {
        line[strcspn(line, BLANKS "=")] = '\0';
        reading->whole_key = line;
    }
    if (line[0] == '[' && line[len - 1] == ']' && !take_heading(reading, line, len)) {
        return NULL;
    }
    return room;
}

static enum status split_quoted(char *text, struct ini_entry *entry, struct error *err)
{
    char *close = strchr(text + 1, text[0]);
    const char *tail = close == NULL ? NULL : close + 1 + strspn(close + 1, BLANKS);

    if (tail == NULL || (tail[0] != '\0' && !is_comment(tail))) {
        return error_set(err, ST_INVALID,
                         "the value must end with the quote that it starts with; there are no "
                         "escapes, so put a value that holds one kind of quote in the other kind");
    }
    *close = '\0';
    entry->value = text + 1;
    return ST_OK;
}

/* Such as the no-break space, which comes along with text copied from a web page. */
static bool has_odd_space(const char *text)
{
    static const char *const spaces[] = {"\u00A0", "\u2007", "\u2009", "\u200B",
                                         "\u202F", "\u3000", UTF8_BOM};

    for (size_t i = 0; i < COUNT_OF(spaces); i++) {
        if (strstr(text, spaces[i]) != NULL) {
            return true;
        }
    }
    return false;
}

static enum status split_value(char *text, struct ini_entry *entry, struct error *err)
{
    size_t len = 0;

    if (text[0] == '"' || text[0] == '\'') {
        return split_quoted(text, entry, err);
    }
    if (span_starts_with(span_of(text), "“") || span_starts_with(span_of(text), "‘")) {
        return error_set(err, ST_INVALID, "the value is in curly quotes; use straight ones");
    }
    entry->value = is_comment(text) ? "" : text;
    entry->comment = is_comment(text) ? text : NULL;
    for (size_t at = 0; text[at] != '\0' && entry->comment == NULL;) {
        len = at + strcspn(text + at, BLANKS);
        at = len + strspn(text + len, BLANKS);
        entry->comment = is_comment(text + at) ? text + at : NULL;
    }
    if (len > 0) {
        text[len] = '\0';
    }
    if (has_odd_space(entry->value)) {
        return error_set(err, ST_INVALID,
                         "the value holds a no-break or invisible space; retype the line, or put "
                         "the value in quotes if it belongs there");
    }
    return ST_OK;
}

static int take_entry(void *self, const char *section, const char *key, const char *unused)
{
    struct reading *reading = self;
    struct ini_entry entry = {.line = reading->line,
                              .section = reading->section,
                              .key = reading->whole_key != NULL ? reading->whole_key : key};

    (void)section;
    (void)unused;
    reading->failed = split_value(reading->value, &entry, reading->err) != ST_OK ||
                      reading->visit(reading->self, &entry, reading->err) != ST_OK;
    return !reading->failed;
}

enum status ini_file_read(const char *path, ini_visitor *visit, void *self, struct error *err)
{
    SCOPED(buf) text = {0};

    if (load(path, &text, err) != ST_OK || check_encoding(path, buf_span(&text), err) != ST_OK) {
        return ST_INVALID;
    }
    struct reading reading = {
        .rest = text.data, .section = "", .visit = visit, .self = self, .err = err};
    int first_bad_line = ini_parse_stream(feed_line, &reading, take_entry, &reading);

    if (first_bad_line != 0 && (!reading.failed || first_bad_line < reading.line)) {
        return error_set(err, ST_INVALID, "%s:%d: " NOT_AN_ENTRY, path, first_bad_line);
    }
    return reading.failed ? error_wrap(err, ST_INVALID, "%s:%d", path, reading.line) : ST_OK;
}
