#include "backend/tfstate/outline.h"

#include "backend/tfstate/delta.h"
#include "backend/tfstate/item.h"
#include "base/budget.h"
#include "base/doc.h"
#include "base/parallel.h"

struct refining {
    struct split_state outline;
    bool *wanted;        /* By item. */
    struct item **items; /* Those that are wanted, as they stand in the state. */
    size_t count;
    size_t done;
    int64_t offset; /* Of the next piece. */
    struct buf bytes;
    struct buf scratch;
    struct tree tree;
    enum status status; /* Of the memory budget, with `err`. */
    struct error *err;
};

static void refining_release(struct refining *refining)
{
    free(refining->wanted);
    free(refining->items);
    buf_release(&refining->bytes);
    buf_release(&refining->scratch);
    tree_release(&refining->tree);
}

static void take_piece(void *self, struct span piece)
{
    struct refining *refining = self;

    for (; refining->status == ST_OK && refining->done < refining->count; refining->done++) {
        struct item *item = refining->items[refining->done];
        int64_t had = (int64_t)refining->bytes.len;

        buf_add(&refining->bytes,
                span_slice(piece, (size_t)(item->at.offset + had - refining->offset),
                           (size_t)(item->at.len - had)));
        bool is_whole = (int64_t)refining->bytes.len == item->at.len;
        refining->status = budget_reserve(
            tree_memory_bytes(is_whole ? buf_span(&refining->bytes) : SPAN("")), refining->err);
        if (!is_whole || refining->status != ST_OK) {
            break;
        }
        item_describe(item, tree_parse(&refining->tree, buf_span(&refining->bytes)),
                      &refining->scratch);
        buf_truncate(&refining->bytes, 0);
    }
    refining->offset += (int64_t)piece.len;
}

static int by_offset(const void *left, const void *right)
{
    int64_t a = (*(struct item *const *)left)->at.offset;
    int64_t b = (*(struct item *const *)right)->at.offset;

    return (a > b) - (a < b);
}

static enum status parse_wanted(void *sides, size_t index, struct error *err)
{
    struct refining *refining = ((struct refining **)sides)[index];
    struct inventory *inventory = refining->outline.inventory;

    refining->err = err;
    refining->items = mem_resize(NULL, inventory->count, sizeof(struct item *));
    for (size_t i = 0; i < inventory->count; i++) {
        if (refining->wanted[i]) {
            refining->items[refining->count++] = &inventory->items[i];
        }
    }
    if (refining->count > 0) {
        qsort(refining->items, refining->count, sizeof(struct item *), by_offset);
        body_visit(refining->outline.body, take_piece, refining);
    }
    return refining->status;
}

/* `types` gets the item's, if it has no counterpart at its address. */
static void want(struct refining *refining, const struct item *item, enum delta_action action,
                 json_t *types)
{
    if (item == NULL) {
        return;
    }
    refining->wanted[item - refining->outline.inventory->items] = true;
    if (action != DELTA_CHANGED) {
        doc_set_flag(types, item->resource->type, true);
    }
}

/* A move is told by an id that no other instance of the type has, so all of that type count. */
static void want_movable(struct refining *refining, const json_t *left, const json_t *came)
{
    const struct inventory *inventory = refining->outline.inventory;

    for (size_t i = 0; i < inventory->count; i++) {
        const char *type = inventory->items[i].resource->type;

        refining->wanted[i] |=
            json_object_get(left, type) != NULL && json_object_get(came, type) != NULL;
    }
}

enum status outlines_refine(struct split_state before, struct split_state after, struct error *err)
{
    SCOPED(refining) old = {before, .wanted = mem_alloc(before.inventory->count)};
    SCOPED(refining) new = {after, .wanted = mem_alloc(after.inventory->count)};
    struct refining *sides[] = {&old, &new};
    SCOPED(delta) by_bytes = {0};
    json_auto_t *left = json_object();
    json_auto_t *came = json_object();

    delta_between(before.inventory, after.inventory, &by_bytes);
    for (size_t i = 0; i < by_bytes.count; i++) {
        want(&old, by_bytes.rows[i].before, by_bytes.rows[i].action, left);
        want(&new, by_bytes.rows[i].after, by_bytes.rows[i].action, came);
    }
    want_movable(&old, left, came);
    want_movable(&new, left, came);
    return parallel_for(COUNT_OF(sides), parse_wanted, sides, err);
}
