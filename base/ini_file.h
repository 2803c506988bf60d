/* INI text, parsed by inih. A value is never cut short, and never continues on the next line. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

struct ini_entry {
    int line;
    size_t indent;
    const char *section; /* Empty above the first heading. */
    const char *key;     /* NULL for the heading itself. */
    const char *value;   /* As it is written, for typed_value_parse. */
};

typedef enum status ini_visitor(void *self, const struct ini_entry *entry, struct error *err);

/* `text` is what text_file_read gave for `path`. Stops at the first failure, and puts "PATH:LINE"
 * in front of its message, which quotes nothing from the file. Every failure is ST_INVALID. */
enum status ini_file_parse(const char *path, struct span text, ini_visitor *visit, void *self,
                           struct error *err);
