/* Describes every command and setting from their tables, in any format. The man page is one format,
 * and the reference that `make docs` writes is another. */
#pragma once

#include "base/buf.h"

/* Each is given plain text, in which backquotes may mark code. */
struct manual_format {
    void (*heading)(struct buf *out, const char *part, const char *title);
    void (*command)(struct buf *out, const char *name, const char *synopsis);
    void (*paragraph)(struct buf *out, const char *text);
    void (*example)(struct buf *out, const char *command_line);
    void (*table)(struct buf *out, const char *term_title); /* Before its rows. May be NULL. */
    void (*row)(struct buf *out, const char *term, const char *meaning);
};

void manual_add_commands(struct buf *out, const struct manual_format *format);
void manual_add_settings(struct buf *out, const struct manual_format *format);
