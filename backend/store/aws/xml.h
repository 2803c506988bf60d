/* The small XML documents of S3 and STS, as a tree, on top of expat. Attributes are dropped. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct xml {
    char *name; /* Without its namespace. */
    struct buf text;
    struct xml *children;
    size_t count;
};

/* False unless `text` is one whole document, closing tag and all, whose root is called `name`.
 * A DTD, or nesting deeper than any reply has, is refused. */
bool xml_parse(struct span text, const char *name, struct xml *root);
void xml_release(struct xml *root);

/* These take a NULL parent, and give NULL when there is no such child. */
const struct xml *xml_child(const struct xml *parent, const char *name);
/* The next child of `parent` with the same name as `child`. */
const struct xml *xml_next(const struct xml *parent, const struct xml *child);
const char *xml_text(const struct xml *parent, const char *name);
