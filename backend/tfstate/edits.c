#include "backend/tfstate/edits.h"

void edits_release(struct edits *edits)
{
    free(edits->items);
    excerpts_release(&edits->excerpts);
}

void edits_add(struct edits *edits, struct tfstate_extent old, const char *text,
               struct tfstate_extent copied)
{
    edits->items = mem_grow(edits->items, edits->count, sizeof(struct edit));
    edits->items[edits->count] = (struct edit){old, text, excerpts_ask(&edits->excerpts, copied),
                                               (size_t)copied.len, edits->count};
    edits->count++;
}

static int by_place(const void *left, const void *right)
{
    const struct edit *a = left;
    const struct edit *b = right;

    if (a->old.offset != b->old.offset) {
        return a->old.offset > b->old.offset ? 1 : -1;
    }
    return (a->order > b->order) - (a->order < b->order);
}

/* Moves on to `end`, and passes what lies before it to `writer`, unless that is NULL. */
static void read_up_to(struct body_reader *reader, int64_t *offset, int64_t end,
                       struct body_writer *writer)
{
    char piece[16 * 1024];

    while (*offset < end) {
        size_t left = (size_t)(end - *offset);
        size_t len = body_reader_read(reader, piece, left < sizeof(piece) ? left : sizeof(piece));

        if (writer != NULL) {
            body_writer_add(writer, (struct span){piece, len});
        }
        *offset += (int64_t)len;
    }
}

struct body *edits_apply(struct edits *edits, struct body *target)
{
    struct body_reader *reader = body_reader_new(target);
    struct body_writer *writer = body_writer_new();
    int64_t offset = 0;

    if (edits->count > 0) {
        qsort(edits->items, edits->count, sizeof(struct edit), by_place);
    }
    for (size_t i = 0; i < edits->count; i++) {
        const struct edit *edit = &edits->items[i];

        read_up_to(reader, &offset, edit->old.offset, writer);
        body_writer_add(writer, span_of(edit->text));
        body_writer_add(writer, span_slice(buf_span(&edits->excerpts.bytes), edit->excerpt_at,
                                           edit->excerpt_len));
        read_up_to(reader, &offset, edit->old.offset + edit->old.len, NULL);
    }
    read_up_to(reader, &offset, target->size, writer);

    struct body *body = body_writer_finish(writer);
    body_writer_free(writer);
    body_reader_free(reader);
    return body;
}
