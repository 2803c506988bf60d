#include "cli/output/table.h"

#include <inttypes.h>
#include <locale.h>
#include <wchar.h>

#include "base/text.h"
#include "base/units.h"

#define NOTHING "-"

enum {
    GAP = 2
};

/* One column's heading and cells, ready to print. */
struct rendered {
    struct strings texts;
    size_t width;
    bool shown;
};

void cell_text(struct buf *out, const json_t *row, const char *key)
{
    buf_add_text(out, doc_text(row, key, ""));
}

void cell_number(struct buf *out, const json_t *row, const char *key)
{
    if (doc_number(row, key, -1) >= 0) {
        buf_printf(out, "%" PRId64, doc_number(row, key, 0));
    }
}

void cell_words(struct buf *out, const json_t *row, const char *key)
{
    const json_t *words = json_object_get(row, key);

    for (size_t i = 0; i < json_array_size(words); i++) {
        const json_t *word = json_array_get(words, i);

        buf_add_text(out, i > 0 ? " " : "");
        if (json_is_integer(word)) {
            doc_dump(word, out);
        }
        buf_add_text(out, json_string_value(word));
    }
}

void cell_size(struct buf *out, const json_t *row, const char *key)
{
    if (doc_number(row, key, -1) >= 0) {
        buf_add_text(out, units_size(doc_number(row, key, 0)).text);
    }
}

void cell_time(struct buf *out, const json_t *row, const char *key)
{
    int64_t time_ms = 0;

    if (units_parse_time(doc_text(row, key, ""), &time_ms)) {
        struct units_text utc = units_time(time_ms);

        buf_printf(out, "%.10s %.8s UTC", utc.text, utc.text + sizeof("2026-01-31"));
    }
}

void cell_duration(struct buf *out, const json_t *row, const char *key)
{
    if (doc_number(row, key, -1) >= 0) {
        buf_add_text(out, units_duration(doc_number(row, key, 0)).text);
    }
}

static size_t width_of(const char *text)
{
    struct span rest = span_of(text);
    size_t width = 0;

    while (rest.len > 0) {
        uint32_t code_point = 0;
        int cells = text_next_char(&rest, &code_point) ? wcwidth((wchar_t)code_point) : 1;

        width += cells < 0 ? 1 : (size_t)cells;
    }
    return width;
}

static void render_column(struct rendered *rendered, const struct column *column,
                          const json_t *rows)
{
    strings_add(&rendered->texts, span_of(column->heading));
    rendered->width = width_of(column->heading);
    rendered->shown = !column->optional;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        SCOPED(buf) raw = {0};
        SCOPED(buf) safe = {0};

        column->cell(&raw, json_array_get(rows, i), column->key);
        text_add_printable(&safe, raw.len > 0 ? buf_span(&raw) : SPAN(NOTHING));
        strings_add(&rendered->texts, buf_span(&safe));
        size_t width = width_of(safe.data);
        rendered->width = width > rendered->width ? width : rendered->width;
        rendered->shown = rendered->shown || raw.len > 0;
    }
}

static void add_line(struct buf *out, const struct column *columns, const struct rendered *rendered,
                     size_t line)
{
    size_t pending = 0; /* Spaces are written only once text follows them. */

    for (size_t i = 0; columns[i].heading != NULL; i++) {
        const char *text = rendered[i].texts.items[line];
        size_t slack = rendered[i].width - width_of(text);

        if (rendered[i].shown) {
            buf_printf(out, "%*s%s", (int)(pending + (columns[i].right ? slack : 0)), "", text);
            pending = GAP + (columns[i].right ? 0 : slack);
        }
    }
    buf_add_char(out, '\n');
}

void table_add(struct buf *out, const struct column *columns, const json_t *rows)
{
    /* The text is UTF-8 whatever the user's locale, and wcwidth must be told so. */
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    size_t count = 0;

    while (columns[count].heading != NULL) {
        count++;
    }
    struct rendered *rendered = mem_alloc((count + 1) * sizeof(*rendered));
    for (size_t i = 0; i < count; i++) {
        render_column(&rendered[i], &columns[i], rows);
    }
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        add_line(out, columns, rendered, line);
    }
    for (size_t i = 0; i < count; i++) {
        strings_release(&rendered[i].texts);
    }
    free(rendered);
    uselocale(before);
    if (utf8 != (locale_t)0) {
        freelocale(utf8);
    }
}
