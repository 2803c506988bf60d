#include "backend/insight/diff.h"

#include "backend/tfstate/excerpts.h"
#include "base/parallel.h"

/* The instances that differ are unpacked a batch at a time. Each batch takes a pass over the
 * bodies, so it grows with them. */
enum {
    BATCH_MIN_BYTES = 4 * 1024 * 1024,
    BATCH_SHARE = 8
};

static const char *const kind_names[ITEM_KINDS] = {"resource", "data", "output"};

struct batch {
    struct body *bodies[2];
    struct excerpts excerpts[2];
};

static bool is_wanted(const struct delta_row *row, const struct address *only)
{
    return only == NULL || (row->before != NULL && address_covers(only, row->before->address)) ||
           (row->after != NULL && address_covers(only, row->after->address));
}

/* What came or went whole has no paths to tell, unless values are shown. */
static bool has_paths(const struct delta_row *row, enum diff_show show)
{
    return show != DIFF_PATHS || (row->before != NULL && row->after != NULL);
}

static const struct item *item_on(const struct delta_row *row, size_t side)
{
    return side == 0 ? row->before : row->after;
}

static enum status fetch_side(void *self, size_t side, struct error *err)
{
    struct batch *batch = self;

    (void)err;
    excerpts_fetch(&batch->excerpts[side], batch->bodies[side]);
    return ST_OK;
}

/* Returns how many of the rows it took. */
static size_t fetch_batch(struct batch *batch, const struct delta_row *rows, size_t count,
                          enum diff_show show)
{
    size_t room = BATCH_MIN_BYTES;
    size_t taken = 0;
    struct error never;

    for (size_t side = 0; side < 2; side++) {
        room += batch->bodies[side] == NULL ? 0 : (size_t)batch->bodies[side]->size / BATCH_SHARE;
    }
    for (; taken < count && batch->excerpts[0].size + batch->excerpts[1].size < room; taken++) {
        for (size_t side = 0; side < 2 && has_paths(&rows[taken], show); side++) {
            if (item_on(&rows[taken], side) != NULL) {
                excerpts_ask(&batch->excerpts[side], item_on(&rows[taken], side)->at);
            }
        }
    }
    parallel_for(2, fetch_side, batch, &never);
    return taken;
}

static json_t *describe_row(const struct delta_row *row)
{
    const struct item *item = delta_item(row);
    json_t *view = json_object();

    doc_set_text(view, "action", delta_action_name(row->action));
    doc_set_text(view, "kind", kind_names[item->kind]);
    doc_set_text(view, "address", item->address);
    if (row->action == DELTA_MOVED) {
        doc_set_text(view, "moved_from", row->before->address);
    }
    return view;
}

static void describe_batch(const struct batch *batch, const struct delta_row *rows, size_t count,
                           enum diff_show show, json_t *changes)
{
    struct tree trees[2] = {0};
    size_t offsets[2] = {0};

    for (const struct delta_row *row = rows; row < rows + count; row++) {
        const struct tree_node *nodes[2] = {0};
        json_t *view = describe_row(row);

        for (size_t side = 0; side < 2 && has_paths(row, show); side++) {
            if (item_on(row, side) != NULL) {
                struct span json = span_slice(buf_span(&batch->excerpts[side].bytes), offsets[side],
                                              (size_t)item_on(row, side)->at.len);

                nodes[side] = tree_parse(&trees[side], json);
                offsets[side] += json.len;
            }
        }
        if (has_paths(row, show)) {
            paths_describe(row, nodes[0], nodes[1], show, view);
        }
        json_array_append_new(changes, view);
    }
    tree_release(&trees[0]);
    tree_release(&trees[1]);
}

static json_t *describe_counts(const struct delta *delta)
{
    json_t *counts = json_object();

    for (size_t kind = 0; kind < ITEM_KINDS; kind++) {
        json_t *by_action = json_object();

        for (enum delta_action action = 0; action < DELTA_ACTIONS; action++) {
            doc_set_number(by_action, delta_action_name(action), delta->counts[kind][action]);
        }
        json_object_set_new(counts, kind_names[kind], by_action);
    }
    return counts;
}

static void narrow(struct delta *delta, const struct address *only)
{
    size_t kept = 0;

    for (size_t i = 0; i < delta->count; i++) {
        if (is_wanted(&delta->rows[i], only)) {
            delta->rows[kept++] = delta->rows[i];
        } else {
            delta->counts[delta_item(&delta->rows[i])->kind][delta->rows[i].action]--;
        }
    }
    delta->count = kept;
}

json_t *diff_describe(const struct side *before, const struct side *after,
                      const struct diff_options *options)
{
    SCOPED(delta) delta = {0};
    json_t *changes = json_array();

    delta_between(&before->inventory, &after->inventory, &delta);
    narrow(&delta, options->only);

    json_t *view = json_pack("{so so}", "counts", describe_counts(&delta), "changes", changes);
    if (options->limit > 0 && delta.count > (size_t)options->limit) {
        delta.count = (size_t)options->limit;
        doc_set_flag(view, "truncated", true);
    }
    for (size_t done = 0; done < delta.count;) {
        struct batch batch = {.bodies = {before->body, after->body}};
        size_t taken = fetch_batch(&batch, delta.rows + done, delta.count - done, options->show);

        describe_batch(&batch, delta.rows + done, taken, options->show, changes);
        excerpts_release(&batch.excerpts[0]);
        excerpts_release(&batch.excerpts[1]);
        done += taken;
    }
    return view;
}
