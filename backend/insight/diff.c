#include "backend/insight/diff.h"

#include "backend/tfstate/excerpts.h"
#include "backend/tfstate/untracked.h"
#include "base/budget.h"
#include "base/parallel.h"

/* The instances that differ are unpacked a batch at a time. Each batch takes a pass over the
 * bodies, so it grows with them. */
enum {
    BATCH_MIN_BYTES = 4 * 1024 * 1024,
    BATCH_SHARE = 16,
    /* A path of up to 1 KiB, and the JSON around it. A row has two lists of them. */
    ROW_PATHS_BYTES = 2 * PATHS_MAX * 1536,
};

static const char *const kind_names[ITEM_KINDS] = {"resource", "data", "output"};

struct batch {
    struct body *bodies[2];
    struct secrets *secrets;
    struct excerpts excerpts[2];
    size_t offsets[2]; /* Of the next row's items in the excerpts. */
    struct tree trees[2];
};

static void batch_release(struct batch *batch)
{
    for (size_t side = 0; side < 2; side++) {
        excerpts_release(&batch->excerpts[side]);
        tree_release(&batch->trees[side]);
    }
}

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

    return excerpts_fetch(&batch->excerpts[side], batch->bodies[side], err);
}

/* Returns how many of the rows it took. */
static size_t fill_batch(struct batch *batch, const struct delta_row *rows, size_t count,
                         enum diff_show show)
{
    size_t room = BATCH_MIN_BYTES;
    size_t taken = 0;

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
    return taken;
}

static json_t *describe_row(const struct delta_row *row, struct secrets *secrets)
{
    const struct item *item = delta_item(row);
    json_t *view = json_object();

    doc_set_text(view, "action", delta_action_name(row->action));
    doc_set_text(view, "kind", kind_names[item->kind]);
    secrets_set_address(secrets, view, "address", item->address);
    if (row->action == DELTA_MOVED && row->before != NULL) {
        secrets_set_address(secrets, view, "moved_from", row->before->address);
    }
    return view;
}

/* Adds the batch's next row to `text`, as JSON. */
static enum status dump_row(struct batch *batch, const struct delta_row *row, enum diff_show show,
                            struct buf *text, struct error *err)
{
    struct span json[2] = {0};
    const struct tree_node *nodes[2] = {0};

    for (size_t side = 0; side < 2 && has_paths(row, show); side++) {
        if (item_on(row, side) != NULL) {
            json[side] = span_slice(buf_span(&batch->excerpts[side].bytes), batch->offsets[side],
                                    (size_t)item_on(row, side)->at.len);
            batch->offsets[side] += json[side].len;
        }
    }
    /* Twice: the values are written out once more into the row, and then into its text. */
    enum status status = budget_reserve(
        ROW_PATHS_BYTES + 2 * (tree_memory_bytes(json[0]) + tree_memory_bytes(json[1])), err);
    if (status != ST_OK) {
        return status;
    }
    for (size_t side = 0; side < 2; side++) {
        nodes[side] = json[side].len == 0 ? NULL : tree_parse(&batch->trees[side], json[side]);
    }
    json_auto_t *view =
        describe_row(row, show == DIFF_REVEAL ? &(struct secrets){0} : batch->secrets);
    if (has_paths(row, show)) {
        paths_describe(row, nodes[0], nodes[1], show, batch->secrets, view);
    }
    doc_dump(view, text);
    return ST_OK;
}

/* Writes the rows with commas between them. Only one is held uncompressed at a time. */
static enum status write_rows(const struct side *before, const struct side *after,
                              const struct delta *delta, const struct diff_options *options,
                              struct body_writer *writer, struct error *err)
{
    enum diff_show show = options->show;
    enum status status = ST_OK;

    for (size_t done = 0; status == ST_OK && done < delta->count;) {
        SCOPED(batch) batch = {.bodies = {before->body, after->body}, .secrets = options->secrets};
        SCOPED(buf) text = {0};
        size_t end = done + fill_batch(&batch, delta->rows + done, delta->count - done, show);

        status = parallel_for(2, fetch_side, &batch, err);
        for (; status == ST_OK && done < end; done++) {
            buf_truncate(&text, 0);
            buf_add_text(&text, done > 0 ? "," : "");
            status = dump_row(&batch, &delta->rows[done], show, &text, err);
            body_writer_add(writer, buf_span(&text));
        }
    }
    return status;
}

json_t *diff_describe_counts(const struct delta *delta, enum item_kind kind)
{
    json_t *by_action = json_object();

    for (enum delta_action action = 0; action < DELTA_ACTIONS; action++) {
        doc_set_number(by_action, delta_action_name(action), delta->counts[kind][action]);
    }
    return by_action;
}

static json_t *describe_counts(const struct delta *delta)
{
    json_t *counts = json_object();

    for (enum item_kind kind = 0; kind < ITEM_KINDS; kind++) {
        json_object_set_new(counts, kind_names[kind], diff_describe_counts(delta, kind));
    }
    return counts;
}

/* The list is never cut by a limit, since it is what a change of content warns of. */
static void write_untracked(const struct delta *delta, const struct diff_options *options,
                            struct body_writer *writer)
{
    SCOPED(untracked) untracked = {0};
    SCOPED(buf) text = {0};
    const char *separator = "";

    if (!options->stays_tracked) {
        untracked_find(delta, &untracked);
    }
    body_writer_add(writer, SPAN("{\"untracked\":["));
    for (size_t i = 0; i < untracked.count; i++) {
        const struct delta_row *row = untracked.rows[i];

        if (!is_wanted(row, options->only)) {
            continue;
        }
        json_auto_t *view = json_object();
        secrets_set_address(options->show == DIFF_REVEAL ? &(struct secrets){0} : options->secrets,
                            view, "address", row->before->address);
        if (row->after != NULL) {
            doc_set_flag(view, "replaced", true);
        }
        buf_truncate(&text, 0);
        buf_add_text(&text, separator);
        doc_dump(view, &text);
        body_writer_add(writer, buf_span(&text));
        separator = ",";
    }
    body_writer_add(writer, SPAN("],"));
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

enum status diff_write(const struct side *before, const struct side *after,
                       const struct diff_options *options, json_t *view, struct body **reply,
                       struct error *err)
{
    SCOPED(delta) delta = {0};
    SCOPED(buf) start = {0};
    struct body_writer *writer = body_writer_new();

    delta_between(&before->inventory, &after->inventory, &delta);
    write_untracked(&delta, options, writer);
    narrow(&delta, options->only);
    json_object_set_new(view, "counts", describe_counts(&delta));
    if (options->limit > 0 && delta.count > (size_t)options->limit) {
        delta.count = (size_t)options->limit;
        doc_set_flag(view, "truncated", true);
    }
    doc_dump(view, &start);
    body_writer_add(writer, span_slice(buf_span(&start), 1, start.len - 2));
    body_writer_add(writer, SPAN(",\"changes\":["));

    enum status status = write_rows(before, after, &delta, options, writer, err);
    if (status == ST_OK) {
        body_writer_add(writer, SPAN("]}\n"));
        *reply = body_writer_finish(writer);
    }
    body_writer_free(writer);
    return status;
}
