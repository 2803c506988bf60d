/* Two states, with a NUL between them. The split does not depend on where the text is cut, a state
 * equals itself, no value shows unless asked for, and a merge brings what it was asked to.
 */
#include <assert.h>
#include <string.h>

#include "backend/insight/diff.h"
#include "backend/tfstate/merge.h"
#include "tests/support/states.h"

/* If only theirs has changed, the result is theirs, but for its data sources. */
static void check_merge(struct side *ours, struct side *theirs)
{
    SCOPED(side) result = {0};
    SCOPED(delta) delta = {0};
    SCOPED(merge_conflicts) conflicts = {0};
    SCOPED(secrets) secrets = {0};
    struct merge_request request = {.base = side_state(ours),
                                    .ours = side_state(ours),
                                    .theirs = side_state(theirs),
                                    .secrets = &secrets};
    struct error err;

    if (merge_states(&request, &result.body, &result.inventory, &conflicts, &err) != ST_OK ||
        conflicts.count > 0) {
        return;
    }
    delta_between(&theirs->inventory, &result.inventory, &delta);
    for (size_t i = 0; i < delta.count; i++) {
        const struct delta_row *row = &delta.rows[i];

        assert((row->before != NULL && row->before->kind == ITEM_DATA) ||
               (row->after != NULL && row->after->kind == ITEM_DATA));
    }
}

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
    SCOPED(merge_conflicts) conflicts = {0};
    SCOPED(secrets) secrets = {0};
    struct merge_request request = {.ours = side_state(head),
                                    .theirs = side_state(source),
                                    .mode = MERGE_OVERLAY,
                                    .scope = &address,
                                    .secrets = &secrets};
    struct error err;

    if (address_parse(item->resource->address, &address, &err) != ST_OK ||
        merge_states(&request, &result.body, &result.inventory, &conflicts, &err) != ST_OK) {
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
        check_merge(&before, &after);
        if (before.inventory.count > 0) {
            check_copy(&after, &before, &before.inventory.items[size % before.inventory.count]);
        }
    }
    return 0;
}
