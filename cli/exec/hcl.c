#include "cli/exec/hcl.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "base/text_file.h"

enum {
    DEPTH_MAX = 100,
    LABELS_MAX = 4,
    FILE_MAX_BYTES = 256 * 1024 * 1024
};

/* Each function moves `*at` on in a text that ends with a NUL. */

static bool take(const char **at, const char *prefix)
{
    bool found = strncmp(*at, prefix, strlen(prefix)) == 0;

    *at += found ? strlen(prefix) : 0;
    return found;
}

/* Skips blanks and comments, but not the end of a line. */
static void skip_blanks(const char **at)
{
    for (*at += strspn(*at, " \t\r"); take(at, "/*"); *at += strspn(*at, " \t\r")) {
        const char *end = strstr(*at, "*/");

        *at = end != NULL ? end + 2 : strchr(*at, '\0');
    }
    if (take(at, "#") || take(at, "//")) {
        *at += strcspn(*at, "\n");
    }
}

static struct span take_identifier(const char **at)
{
    const char *start = *at;

    while (isalnum((unsigned char)**at) || **at == '_' || **at == '-' ||
           (unsigned char)**at > 0x7f) {
        (*at)++;
    }
    return (struct span){start, (size_t)(*at - start)};
}

static void skip_heredoc(const char **at)
{
    take(at, "-");
    struct span mark = take_identifier(at);

    for (*at += strcspn(*at, "\n"); take(at, "\n");) {
        struct span line = {*at, strcspn(*at, "\n")};

        *at += line.len;
        if (span_equals(span_trim(line), mark)) {
            return;
        }
    }
}

/* Takes one character of a string, or one escape. False for an escape that no address needs. */
static bool take_character(const char **at, struct buf *text)
{
    if (take(at, "$${") || take(at, "%%{")) {
        buf_add(text, (struct span){*at - 2, 2});
        return true;
    }
    bool is_plain = !take(at, "\\") || **at == '"' || **at == '\\';

    if (**at != '\0') {
        buf_add_char(text, *(*at)++);
    }
    return is_plain;
}

static bool take_template_start(const char **at)
{
    return take(at, "${") || take(at, "%{");
}

/* Leaves `*at` alone unless a literal string is there. */
static bool take_literal(const char **at, struct buf *text)
{
    const char *next = *at;
    bool is_literal = take(&next, "\"");

    while (is_literal && !take(&next, "\"")) {
        is_literal = *next != '\0' && !take_template_start(&next) && take_character(&next, text);
    }
    *at = is_literal ? next : *at;
    return is_literal;
}

/* `open` has the quotes and brackets that are still open. */
static void skip_string_part(const char **at, struct buf *open)
{
    SCOPED(buf) ignored = {0};

    if (take(at, "\"")) {
        buf_truncate(open, open->len - 1);
    } else if (take_template_start(at)) {
        buf_add_char(open, '{');
    } else {
        take_character(at, &ignored);
    }
}

/* Stops at the end of the line, or at a bracket that the expression did not open. */
static void skip_expression(const char **at)
{
    SCOPED(buf) open = {0};

    while (**at != '\0') {
        if (open.len > 0 && open.data[open.len - 1] == '"') {
            skip_string_part(at, &open);
            continue;
        }
        skip_blanks(at);
        if (**at == '\0' || (open.len == 0 && strchr("\n)]}", **at) != NULL)) {
            return;
        }
        if (take(at, "<<")) {
            skip_heredoc(at);
            continue;
        }
        char next = *(*at)++;
        if (strchr("\"([{", next) != NULL) {
            buf_add_char(&open, next);
        } else if (strchr(")]}", next) != NULL) {
            buf_truncate(&open, open.len - 1);
        }
    }
}

static void read_attribute(const char **at, const char *name, json_t *body)
{
    SCOPED(buf) text = {0};

    skip_blanks(at);
    bool is_null = take(at, "null");
    bool is_literal = !is_null && take_literal(at, &text);

    skip_blanks(at);
    const char *end = *at;
    skip_expression(at);
    if (*at != end || !is_null) {
        json_object_set_new(body, name,
                            *at == end && is_literal ? doc_string(buf_text(&text)) : json_false());
    }
}

/* A block's type, one of its labels, or an attribute's name. */
static bool read_name(const char **at, struct buf *name)
{
    buf_truncate(name, 0);
    if (!take_literal(at, name)) {
        buf_truncate(name, 0);
        buf_add(name, take_identifier(at));
    }
    skip_blanks(at);
    return name->len > 0;
}

static json_t *child_named(json_t *object, const char *name)
{
    if (!json_is_object(json_object_get(object, name))) {
        json_object_set_new(object, name, json_object());
    }
    return json_object_get(object, name);
}

/* Reads the labels and the brace after a block's type. NULL at a syntax error. */
static json_t *open_block(const char **at, json_t *parent, struct buf *name)
{
    json_t *block = child_named(parent, name->data);

    for (int labels = 0; labels < LABELS_MAX && read_name(at, name); labels++) {
        block = child_named(block, name->data);
    }
    return take(at, "{") ? block : NULL;
}

json_t *hcl_parse(struct span text)
{
    SCOPED_FREE char *copy = span_dup(text);
    SCOPED(buf) name = {0};
    const char *at = copy;
    json_t *open[DEPTH_MAX + 1] = {json_object()};
    size_t depth = 0;

    for (skip_blanks(&at); *at != '\0' && open[depth] != NULL; skip_blanks(&at)) {
        if (take(&at, "\n")) {
            continue;
        }
        if (depth > 0 && take(&at, "}")) {
            depth--;
        } else if (depth == DEPTH_MAX || !read_name(&at, &name)) {
            break;
        } else if (take(&at, "=")) {
            read_attribute(&at, name.data, open[depth]);
        } else {
            open[depth + 1] = open_block(&at, open[depth], &name);
            depth++;
        }
    }
    return open[0];
}

json_t *hcl_read_file(const char *path)
{
    SCOPED(buf) text = {0};
    struct error ignored;

    if (text_file_read(path, FILE_MAX_BYTES, &text, &ignored) != ST_OK) {
        return NULL;
    }
    /* Not doc_parse: this form may repeat a key, such as "//" for comments. */
    return span_starts_with(span_trim(buf_span(&text)), "{")
               ? json_loadb(text.data, text.len, 0, NULL)
               : hcl_parse(buf_span(&text));
}

json_t *hcl_block(const json_t *body, const char *type)
{
    json_t *found = json_object_get(body, type);

    for (size_t i = 0; found == NULL && i < json_array_size(body); i++) {
        found = json_object_get(json_array_get(body, i), type);
    }
    found = json_array_size(found) == 1 ? json_array_get(found, 0) : found;
    return json_is_object(found) || json_array_size(found) > 0 ? found : NULL;
}
