#include "base/ini_file.h"

#include <ini.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/text_file.h"

#define NOT_AN_ENTRY "expected `name = value` on one line, or a comment that starts with #"

enum {
    LINE_MAX_BYTES = 2 * 1024 * 1024,
    /* Stands in for a colon in a key such as claim.cognito:groups, where inih would end the key. */
    KEY_COLON = '\x1f'
};

struct ini_parser {
    struct lines lines;
    struct buf section;
    ini_visitor *visit;
    void *self;
    struct error *err;
    enum status status;
};

/* Debian's build of inih takes its options at run time. */
static void set_inih_options(void)
{
    ini_use_stack = false;
    ini_max_line = ini_initial_alloc = LINE_MAX_BYTES;
    ini_allow_multiline = false;
    ini_allow_inline_comments = false; /* It would cut a value at a ';' between quotes. */
    ini_stop_on_first_error = true;
}

static void replace_bytes(char *text, size_t len, char from, char to)
{
    for (char *at = text; (at = memchr(at, from, len - (size_t)(at - text))) != NULL;) {
        *at = to;
    }
}

static int visit_entry(void *self, const char *cut_section, const char *key, const char *value)
{
    struct ini_parser *parser = self;
    SCOPED_FREE char *whole_key = mem_strdup(key);
    struct ini_entry entry = {parser->lines.number, parser->lines.indent,
                              buf_text(&parser->section), whole_key, value};

    (void)cut_section;
    if (key != NULL && key[0] == '\0') {
        return 0;
    }
    if (key != NULL) {
        replace_bytes(whole_key, strlen(key), KEY_COLON, ':');
    }
    parser->status = parser->visit(parser->self, &entry, parser->err);
    return parser->status == ST_OK;
}

/* inih cuts a heading at 49 bytes, ignores what follows it, and does not report an empty section.
 */
static void visit_heading(struct ini_parser *parser, const char *line)
{
    size_t end = strcspn(line, "]");
    struct lines tail = {span_slice(span_of(line), end + 1, SIZE_MAX), 0, 0};

    if (line[end] == '\0' || lines_next(&tail, &(struct span){0})) {
        parser->status = error_set(parser->err, ST_INVALID, NOT_AN_ENTRY);
        return;
    }
    buf_truncate(&parser->section, 0);
    buf_add(&parser->section, (struct span){line + 1, end - 1});
    visit_entry(parser, NULL, NULL, NULL);
}

static char *feed_inih(char *room, int size, void *self)
{
    struct ini_parser *parser = self;
    struct span line;

    if (!lines_next(&parser->lines, &line)) {
        return NULL;
    }
    snprintf(room, (size_t)size, "%.*s", (int)line.len, line.data);
    size_t word = strcspn(room, " \t=");
    if (line.len >= (size_t)size - 2) {
        parser->status = error_set(parser->err, ST_INVALID, "the line is too long");
    } else if (room[0] == '[') {
        visit_heading(parser, room);
    } else if (room[word + strspn(room + word, " \t")] == '=') {
        replace_bytes(room, word, ':', KEY_COLON);
    }
    return parser->status == ST_OK ? room : NULL;
}

enum status ini_file_parse(const char *path, struct span text, ini_visitor *visit, void *self,
                           struct error *err)
{
    static pthread_once_t options_set = PTHREAD_ONCE_INIT;
    struct ini_parser parser = {.lines.rest = text, .visit = visit, .self = self, .err = err};

    pthread_once(&options_set, set_inih_options);
    if (ini_parse_stream(feed_inih, &parser, visit_entry, &parser) != 0 && parser.status == ST_OK) {
        parser.status = error_set(err, ST_INVALID, NOT_AN_ENTRY);
    }
    buf_release(&parser.section);
    return parser.status == ST_OK ? ST_OK
                                  : error_wrap(err, ST_INVALID, "%s:%d", path, parser.lines.number);
}
