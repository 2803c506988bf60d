/* The files under backend/web/page/, which scripts/embed turns into C when the program is built. */
#pragma once

#include <stddef.h>

#include "base/buf.h"

struct page_file {
    const char *name; /* From that folder, such as "core/dom.js". */
    const char *etag; /* With its quotes. */
    struct span bytes;
};

extern const struct page_file page_files[];
extern const size_t page_file_count;
