/* Text files as people type and save them: settings, keys, tokens, mappings. No message quotes the
 * text, which may be secret. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Turns `text` into UTF-8 as its byte order mark says, and drops the mark. Without one, it stays as
 * it is. Bytes that are given up are wiped. ST_INVALID: it is not the UTF-16 that it claims. */
enum status text_decode(struct buf *text, struct error *err);

/* Reads and decodes a file, which may be a pipe. Fails as file_read does, and with ST_INVALID if it
 * is not text. */
enum status text_file_read(const char *path, size_t limit, struct buf *text, struct error *err);

/* Start with `rest`, which is decoded text. The other members describe the line last given. */
struct lines {
    struct span rest;
    int number;
    size_t indent;
};

/* Gives the next line that is neither blank nor a comment (# or ;), without the blanks around it.
 * Takes any line ending. False at the end. */
bool lines_next(struct lines *lines, struct span *line);

/* A value, as it is written at the end of a line. */
struct typed_value {
    struct span text; /* Without its quotes. */
    bool is_quoted;
    struct span comment; /* What followed an unquoted value, from its '#' or ';' on. */
};

/* A value is in single or double quotes, without escapes, or else runs up to a blank that '#' or
 * ';' follows. ST_INVALID: it is neither. The caller adds the line. */
enum status typed_value_parse(struct span text, struct typed_value *value, struct error *err);
