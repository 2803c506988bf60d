#include "backend/tfstate/excerpts.h"

#include "base/budget.h"
#include <assert.h>

enum {
    SKIP_SIZE = 128 * 1024
};

struct excerpt {
    struct tfstate_extent at;
    size_t place;
};

void excerpts_release(struct excerpts *excerpts)
{
    free(excerpts->items);
    buf_release(&excerpts->bytes);
    *excerpts = (struct excerpts){0};
}

size_t excerpts_ask(struct excerpts *excerpts, struct tfstate_extent at)
{
    size_t place = excerpts->size;

    if (at.len > 0) {
        excerpts->items = mem_grow(excerpts->items, excerpts->count, sizeof(struct excerpt));
        excerpts->items[excerpts->count++] = (struct excerpt){at, place};
        excerpts->size += (size_t)at.len;
    }
    return place;
}

static int by_offset(const void *left, const void *right)
{
    int64_t a = ((const struct excerpt *)left)->at.offset;
    int64_t b = ((const struct excerpt *)right)->at.offset;

    return (a > b) - (a < b);
}

static void read_exactly(struct body_reader *reader, char *room, int64_t len)
{
    size_t got = body_reader_read(reader, room, (size_t)len);

    assert(got == (size_t)len);
}

enum status excerpts_fetch(struct excerpts *excerpts, struct body *body, struct error *err)
{
    enum status status = budget_grow(&excerpts->bytes, excerpts->size, err);

    if (status != ST_OK || excerpts->count == 0) {
        return status;
    }
    struct body_reader *reader = body_reader_new(body);
    SCOPED_FREE char *skipped = mem_resize(NULL, SKIP_SIZE, 1);
    char *room = excerpts->bytes.data;
    int64_t offset = 0;

    qsort(excerpts->items, excerpts->count, sizeof(struct excerpt), by_offset);
    for (size_t i = 0; i < excerpts->count; i++) {
        struct tfstate_extent at = excerpts->items[i].at;

        assert(at.offset >= offset);
        for (int64_t gap = at.offset - offset; gap > 0; gap -= SKIP_SIZE) {
            read_exactly(reader, skipped, gap < SKIP_SIZE ? gap : SKIP_SIZE);
        }
        read_exactly(reader, room + excerpts->items[i].place, at.len);
        offset = at.offset + at.len;
    }
    buf_advance(&excerpts->bytes, excerpts->size);
    body_reader_free(reader);
    return ST_OK;
}
