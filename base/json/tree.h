/* A JSON value as a tree over its text. Unlike jansson, it keeps numbers as they are written. */
#pragma once

#include "base/json/scan.h"

enum {
    TREE_DEPTH_MAX = 100
};

struct tree_node {
    enum scan_type type;
    struct span key; /* Decoded. Empty unless its parent is an object. */
    struct span raw; /* As written. */
    /* An object's are sorted by key, and of a repeated key the last counts, as it does in Go. */
    const struct tree_node *children;
    size_t count;
    bool too_deep; /* An array or object below TREE_DEPTH_MAX: it has only its `raw`. */
};

/* Zeroed is ready. */
struct tree {
    struct tree_block *blocks;
    struct tree_node *pending; /* The children of what is still open. */
    size_t pending_count;
    size_t pending_capacity;
};

void tree_release(struct tree *tree);

/* `json` is one value that the scanner has passed. The nodes point into it, and last until the next
 * call. */
const struct tree_node *tree_parse(struct tree *tree, struct span json);

/* The memory that it can take to parse `json`, and to write it out again a few times. */
size_t tree_memory_bytes(struct span json);

/* The same for text that has not been checked. NULL unless it is a JSON object. */
const struct tree_node *tree_parse_checked(struct tree *tree, struct span text);

/* The key of an object's member as it is written, with its quotes. */
struct span node_raw_key(const struct tree_node *member);

/* These take NULL for a node that is missing. */
bool node_is(const struct tree_node *node, enum scan_type type);
const struct tree_node *node_member(const struct tree_node *object, struct span key);
const struct tree_node *node_element(const struct tree_node *array, size_t index);
/* A string decoded, a number as written, and nothing for any other. */
void node_add_text(struct buf *out, const struct tree_node *node);

/* JSON that is the same for equal values, whatever their whitespace, escapes and order of keys. */
void node_add_canonical(struct buf *out, const struct tree_node *node);

/* How an object's keys are sorted. */
int node_key_order(struct span a, struct span b);
