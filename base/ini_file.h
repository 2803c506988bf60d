/* Reads an INI file as people save it: with a BOM, any line ending, indentation, quoted values and
 * comments after a value. A value is never cut short, and never continues on the next line. */
#pragma once

#include "base/error.h"

struct ini_entry {
    int line;
    const char *section; /* Empty above the first heading. */
    const char *key;     /* NULL for the heading itself. */
    const char *value;   /* Without its quotes. */
    const char *comment; /* What followed an unquoted value, from its '#' or ';' on; or NULL. */
};

typedef enum status ini_visitor(void *self, const struct ini_entry *entry, struct error *err);

/* Stops at the first failure, and puts "PATH:LINE" in front of its message, which quotes nothing
 * from the file. Every failure is ST_INVALID. */
enum status ini_file_read(const char *path, ini_visitor *visit, void *self, struct error *err);
