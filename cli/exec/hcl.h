/* Reads the blocks and the literal strings of an HCL file, and evaluates nothing. */
#pragma once

#include "base/doc.h"

/* A block becomes an object under its type and each of its labels, and blocks with the same type
 * and labels are merged. An attribute becomes a string if it is a literal one, is left out if it is
 * null, and is otherwise `false`. Reading stops at a syntax error, which the client will report. */
json_t *hcl_parse(struct span text);

/* The same for a file, which may also be in HCL's JSON form. NULL if it cannot be read. */
json_t *hcl_read_file(const char *path);

/* That block of `body`, or NULL. The JSON form may have a list of blocks in its place. */
json_t *hcl_block(const json_t *body, const char *type);
