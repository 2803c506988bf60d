#include "base/csv.h"

#include <string.h>

#include "base/text.h"

static bool starts_formula(const char *text)
{
    /* Some spreadsheets also take the full-width signs. */
    static const char *const signs[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    struct span rest = span_of(text + strspn(text, " \""));

    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (span_starts_with(rest, signs[i])) {
            return true;
        }
    }
    return false;
}

void csv_add_field(struct buf *out, struct span text)
{
    SCOPED(buf) printable = {0};

    text_add_printable(&printable, text);
    const char *field = buf_text(&printable);
    const char *quote = strpbrk(field, ",;\"") != NULL ? "\"" : "";

    buf_add_text(out, quote);
    for (size_t i = 0; field[i] != '\0'; i++) {
        /* Where lists are separated by semicolons, a cell starts after one, quoted or not. */
        if ((i == 0 || field[i - 1] == ';') && starts_formula(field + i)) {
            buf_add_char(out, '\'');
        }
        if (field[i] == '"') {
            buf_add_char(out, '"');
        }
        buf_add_char(out, field[i]);
    }
    buf_add_text(out, quote);
}
