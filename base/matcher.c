#include "base/matcher.h"

#include <assert.h>
#include <string.h>

#include "base/random.h"

/* The bytes that a pattern adds to the trie are consecutive nodes, so most edges need no storage.
 */
struct matcher_node {
    uint32_t fallback; /* The node of the longest proper suffix of this node's text. */
    uint8_t byte;
    uint8_t depth;
    uint8_t match_len; /* Of the longest pattern that this node's text ends with, or 0. */
    bool next_is_child : 1;
    bool has_branches : 1;
};

/* The edge to the first of such consecutive nodes. A free slot has child 0. */
struct matcher_branch {
    uint32_t parent;
    uint32_t child;
};

void matcher_release(struct matcher *matcher)
{
    free(matcher->nodes);
    free(matcher->branches);
    *matcher = (struct matcher){0};
}

/* The slot that has this edge, or would have it. */
static struct matcher_branch *branch_slot(const struct matcher *matcher, uint32_t parent,
                                          uint8_t byte)
{
    size_t slot = (size_t)((((uint64_t)parent << 8 | byte) * matcher->hash_factor) >> 32);

    for (;; slot++) {
        struct matcher_branch *branch = &matcher->branches[slot & (matcher->branch_slots - 1)];

        if (branch->child == 0 ||
            (branch->parent == parent && matcher->nodes[branch->child].byte == byte)) {
            return branch;
        }
    }
}

static void grow_branches(struct matcher *matcher)
{
    SCOPED_FREE struct matcher_branch *old = matcher->branches;
    size_t old_slots = matcher->branch_slots;

    /* Random, so that no input can be made to collide. */
    random_fill(&matcher->hash_factor, sizeof(matcher->hash_factor));
    matcher->hash_factor |= 1;
    matcher->branch_slots = old_slots == 0 ? 256 : 2 * old_slots;
    matcher->branches = mem_alloc(matcher->branch_slots * sizeof(*old));
    for (size_t i = 0; i < old_slots; i++) {
        if (old[i].child != 0) {
            *branch_slot(matcher, old[i].parent, matcher->nodes[old[i].child].byte) = old[i];
        }
    }
}

/* 0 if there is none. */
static uint32_t child_of(const struct matcher *matcher, uint32_t parent, uint8_t byte)
{
    const struct matcher_node *node = &matcher->nodes[parent];

    if (node->next_is_child && node[1].byte == byte) {
        return parent + 1;
    }
    return node->has_branches ? branch_slot(matcher, parent, byte)->child : 0;
}

static uint32_t add_node(struct matcher *matcher, struct matcher_node node)
{
    assert(matcher->node_count < UINT32_MAX);
    matcher->nodes = mem_grow(matcher->nodes, matcher->node_count, sizeof(node));
    matcher->nodes[matcher->node_count] = node;
    return (uint32_t)matcher->node_count++;
}

void matcher_add(struct matcher *matcher, struct span pattern)
{
    const uint8_t *bytes = (const uint8_t *)pattern.data;
    uint32_t at = matcher->nodes == NULL ? add_node(matcher, (struct matcher_node){0}) : 0;
    size_t known = 0;

    assert(pattern.len > 0 && pattern.len <= MATCHER_PATTERN_MAX);
    for (uint32_t child; known < pattern.len && (child = child_of(matcher, at, bytes[known])) != 0;
         known++) {
        at = child;
    }
    if (known < pattern.len) {
        if (2 * ++matcher->branch_count > matcher->branch_slots) {
            grow_branches(matcher);
        }
        matcher->nodes[at].has_branches = true;
        *branch_slot(matcher, at, bytes[known]) =
            (struct matcher_branch){at, (uint32_t)matcher->node_count};
    }
    for (size_t i = known; i < pattern.len; i++) {
        at = add_node(matcher, (struct matcher_node){.byte = bytes[i],
                                                     .depth = (uint8_t)(i + 1),
                                                     .next_is_child = i + 1 < pattern.len});
    }
    matcher->nodes[at].match_len = (uint8_t)pattern.len;
    matcher->is_linked = false;
}

static uint32_t next_node(const struct matcher *matcher, uint32_t at, uint8_t byte)
{
    uint32_t child = 0;

    while ((child = child_of(matcher, at, byte)) == 0 && at != 0) {
        at = matcher->nodes[at].fallback;
    }
    return child;
}

/* A node's fallback comes from those of shallower nodes, so this goes down one depth at a time. */
static void link_fallbacks(struct matcher *matcher)
{
    struct matcher_node *nodes = matcher->nodes;
    SCOPED_FREE struct matcher_branch *edges =
        mem_resize(NULL, matcher->branch_count, sizeof(*edges));
    size_t count = 0;

    for (size_t i = 0; i < matcher->branch_slots; i++) {
        if (matcher->branches[i].child != 0) {
            edges[count++] = matcher->branches[i];
        }
    }
    for (unsigned depth = 1; count > 0; depth++) {
        size_t kept = 0;

        for (size_t i = 0; i < count; i++) {
            struct matcher_branch edge = edges[i];
            struct matcher_node *node = &nodes[edge.child];

            if (node->depth > depth) {
                edges[kept++] = edge;
                continue;
            }
            node->fallback =
                depth == 1 ? 0 : next_node(matcher, nodes[edge.parent].fallback, node->byte);
            if (node->match_len < nodes[node->fallback].match_len) {
                node->match_len = nodes[node->fallback].match_len;
            }
            if (node->next_is_child) {
                edges[kept++] = (struct matcher_branch){edge.child, edge.child + 1};
            }
        }
        count = kept;
    }
    matcher->is_linked = true;
}

bool matcher_find(struct matcher *matcher, struct span text, bool *covered)
{
    bool found = false;
    uint32_t at = 0;

    if (matcher->nodes == NULL) {
        return false;
    }
    if (!matcher->is_linked) {
        link_fallbacks(matcher);
    }
    for (size_t i = 0; i < text.len && !(found && covered == NULL); i++) {
        at = next_node(matcher, at, (uint8_t)text.data[i]);
        size_t len = matcher->nodes[at].match_len;

        found |= len > 0;
        if (len > 0 && covered != NULL) {
            memset(covered + i + 1 - len, true, len);
        }
    }
    return found;
}
