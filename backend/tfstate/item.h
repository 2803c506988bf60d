/* What parsing an instance or an output tells of it. */
#pragma once

#include "backend/tfstate/inventory.h"
#include "base/json/tree.h"

/* These free what `text` held, and give it valid UTF-8. */
void item_set_text(char **text, struct span value);
void item_set_from_node(char **text, const struct tree_node *node);

/* Sets the fingerprint, `id`, `arn` and `name`. `scratch` is for reuse between calls. */
void item_describe(struct item *item, const struct tree_node *object, struct buf *scratch);

/* Adds the secret_excerpt of each value that it marks. */
void item_add_marked(const struct tree_node *object, struct strings *excerpts);
