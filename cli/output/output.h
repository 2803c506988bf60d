/* What commands print. */
#pragma once

#include "base/doc.h"
#include "cli/command.h"

bool output_is_terminal(void);

/* Writes to standard output. ST_FAILED has an empty message if the reader has merely left, as
 * `head` does. */
enum status output_write(struct span bytes, struct error *err);

/* The same, and empties the buffer. */
enum status output_flush(struct buf *out, struct error *err);

/* One line on standard error, after "tfledger: ", and safe for a terminal. */
void output_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These draw and erase one line on standard error, but only if that is a terminal. */
void output_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void output_clear_progress(void);

/* Adds one line, safe for a terminal whatever the arguments hold. */
void output_add_line(struct buf *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds such a line for each string of a JSON list, with `before` in front of it. */
void output_add_each(struct buf *out, const char *before, const json_t *texts);

/* Adds the lines that `bytes` complete, safe for a terminal. The rest waits in `line`, since a
 * piece may end inside a character. */
void output_add_lines(struct buf *out, struct buf *line, struct span bytes);

/* Indented, and in ASCII, so that it too is safe for a terminal. */
void output_add_json(struct buf *out, const json_t *value);

/* One line for each value of a list, also in ASCII. */
void output_add_json_lines(struct buf *out, const json_t *values);

/* With --json, the command prints `reply` in place of the text in `in->out`. */
void output_set_json(struct invocation *in, const json_t *reply);
