/* Aligned tables of JSON objects. */
#pragma once

#include "base/doc.h"

/* Adds a cell's text, which may hold anything: the table escapes it. Nothing is shown as "-". */
typedef void table_cell(struct buf *out, const json_t *row, const char *key);

struct column {
    const char *heading;
    const char *key;
    table_cell *cell;
    bool right;    /* Aligned to the right, as numbers are. */
    bool optional; /* Left out if no row has anything in it. */
};

/* `columns` ends with one that has no heading. */
void table_add(struct buf *out, const struct column *columns, const json_t *rows);

/* These show the member `key`. */
table_cell cell_text;
table_cell cell_number; /* A negative one stands for "not known". */
table_cell cell_words;  /* A list of strings or numbers. */
table_cell cell_size;
table_cell cell_time;
table_cell cell_duration;
