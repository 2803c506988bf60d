/* Two states, with a NUL between them. The split does not depend on where the text is cut, a state
 * equals itself, no value shows unless asked for, and copy_instances brings what it was asked to.
 */
#include <assert.h>
#include <string.h>

#include "backend/insight/diff.h"
#include "backend/tfstate/copy_instances.h"
#include "tests/support/states.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_cuts(struct span json, const struct inventory *whole)
{
    struct splitter *splitter = splitter_new();
    SCOPED(inventory) cut = {0};
    SCOPED(delta) delta = {0};
    size_t step = 1 + json.len % 41;
    struct error err;

    for (size_t at = 0; at < json.len; at += step) {
        splitter_add(splitter, span_slice(json, at, step));
    }
    enum status status = splitter_finish(splitter, &cut, &err);
    splitter_free(splitter);
    delta_between(whole, &cut, &delta);
    assert(status == ST_OK && delta.count == 0);
}

static void check_diff(const struct side *before, const struct side *after)
{
    for (enum diff_show show = DIFF_PATHS; show <= DIFF_REVEAL; show++) {
        json_auto_t *diff = states_diff(before, after, show);
        SCOPED(buf) text = {0};

        doc_dump(diff, &text);
        assert(show != DIFF_PATHS || (strstr(buf_text(&text), ",\"before\":\"") == NULL &&
                                      strstr(buf_text(&text), ",\"after\":\"") == NULL));
    }
}

/* Parsing only what differs gives the same diff. */
static void check_outline(const struct side *before, const struct side *after)
{
    struct side lazy[2] = {{.body = body_share(before->body)}, {.body = body_share(after->body)}};
    struct error err;
    enum status status = sides_outline(lazy, &err);
    json_auto_t *expected = states_diff(before, after, DIFF_REVEAL);
    json_auto_t *found = states_diff(&lazy[0], &lazy[1], DIFF_REVEAL);

    assert(status == ST_OK && json_equal(expected, found));
    side_release(&lazy[0]);
    side_release(&lazy[1]);
}

static void check_copy(struct side *head, struct side *source, const struct item *item)
{
    SCOPED(address) address = {0};
    SCOPED(side) result = {0};
    SCOPED(delta) delta = {0};
    struct error err;

    if (address_parse(item->resource->address, &address, &err) != ST_OK ||
        copy_instances(side_state(head), side_state(source), "", &address, &(struct secrets){0},
                       &result.body, &result.inventory, &err) != ST_OK) {
        return;
    }
    delta_between(&source->inventory, &result.inventory, &delta);
    for (size_t i = 0; i < delta.count; i++) {
        const struct item *lost = delta.rows[i].before;

        assert(lost == NULL || lost->kind == ITEM_OUTPUT ||
               !address_covers(&address, lost->address));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span both = {(const char *)data, size};
    struct span first = span_slice(both, 0, strnlen(both.data, size));
    SCOPED(side) before = {0};
    SCOPED(side) after = {0};
    struct error err;

    if (states_split(first, &before, &err) != ST_OK) {
        return 0;
    }
    check_cuts(first, &before.inventory);
    if (states_split(span_slice(both, first.len + 1, SIZE_MAX), &after, &err) == ST_OK) {
        check_diff(&before, &after);
        check_outline(&before, &after);
        if (before.inventory.count > 0) {
            check_copy(&after, &before, &before.inventory.items[size % before.inventory.count]);
        }
    }
    return 0;
}
