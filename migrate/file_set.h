/* State files in any order, as a source of one state whose highest serial is current. */
#pragma once

#include "migrate/source.h"

/* Reads every file; "-" is standard input. Of several, each that is no state is in `problems`.
 * ST_REFUSED: there is such a file, or it is not plain which one is current. */
enum status file_set_open(struct source *source, const char *name, char *const *paths, size_t count,
                          struct strings *problems, struct error *err);

/* Adds a phrase that says which file is current. */
void file_set_describe(const struct source *source, struct buf *out);
