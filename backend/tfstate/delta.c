#include "backend/tfstate/delta.h"

#include <string.h>

#include "backend/tfstate/address.h"
#include "backend/tfstate/identity.h"

/* A managed instance of either side, with the row that adds or removes it, if there is one. */
struct candidate {
    const struct item *item;
    struct delta_row *row;
    bool after;
};

typedef int candidate_order(const void *left, const void *right);

void delta_release(struct delta *delta)
{
    free(delta->rows);
    *delta = (struct delta){0};
}

const struct item *delta_item(const struct delta_row *row)
{
    return row->after != NULL ? row->after : row->before;
}

size_t delta_rows_bytes(const struct delta *delta)
{
    size_t bytes = 0;

    for (size_t i = 0; i < delta->count; i++) {
        const struct delta_row *row = &delta->rows[i];

        bytes += item_row_bytes(delta_item(row)) +
                 (row->action == DELTA_MOVED ? item_row_bytes(row->before) : 0);
    }
    return bytes;
}

const char *delta_action_name(enum delta_action action)
{
    static const char *const names[DELTA_ACTIONS] = {"added", "changed", "removed", "moved"};

    return names[action];
}

static int by_origin(const struct item *a, const struct item *b)
{
    int order = strcmp(a->resource->type, b->resource->type);

    return order != 0 ? order : strcmp(a->resource->provider, b->resource->provider);
}

static int by_content(const void *left, const void *right)
{
    const struct item *a = ((const struct candidate *)left)->item;
    const struct item *b = ((const struct candidate *)right)->item;
    int order = memcmp(&a->fingerprint, &b->fingerprint, sizeof(a->fingerprint));

    return order != 0 ? order : by_origin(a, b);
}

static int by_id(const void *left, const void *right)
{
    const struct item *a = ((const struct candidate *)left)->item;
    const struct item *b = ((const struct candidate *)right)->item;
    int order = strcmp(a->id, b->id);

    return order != 0 ? order : by_origin(a, b);
}

/* Among equals, those before come first, each side in the order of its addresses. */
static int by_key_then_place(const void *left, const void *right, void *key)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    int order = (*(candidate_order **)key)(a, b);

    order = order != 0 ? order : a->after - b->after;
    return order != 0 ? order : (a->item > b->item) - (a->item < b->item);
}

static bool is_unpaired(const struct candidate *candidate)
{
    return candidate->row != NULL && candidate->row->action != DELTA_MOVED;
}

/* The row of the removal is emptied, and dropped at the end. */
static void pair(struct candidate *from, struct candidate *to)
{
    *to->row = (struct delta_row){DELTA_MOVED, from->item, to->item};
    *from->row = (struct delta_row){.action = DELTA_MOVED};
}

static void pair_equals(struct candidate *group, size_t count)
{
    size_t from = 0;

    for (size_t to = 0; to < count; to++) {
        if (!group[to].after || !is_unpaired(&group[to])) {
            continue;
        }
        while (!group[from].after && !is_unpaired(&group[from])) {
            from++;
        }
        if (!group[from].after) {
            pair(&group[from], &group[to]);
        }
    }
}

static void pair_by(struct candidate *all, size_t count, candidate_order *key)
{
    qsort_r(all, count, sizeof(*all), by_key_then_place, (void *)&key);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && key(&all[start], &all[end]) == 0) {
            end++;
        }
        if (key == by_content ||
            (end - start == 2 && identity_id_is_distinct(all[start].item->id))) {
            pair_equals(all + start, end - start);
        }
    }
}

static void find_moves(const struct inventory *before, const struct inventory *after,
                       struct delta *delta)
{
    size_t total = before->count + after->count;
    SCOPED_FREE struct candidate *all = mem_alloc((total + 1) * sizeof(*all));
    size_t count = 0;
    size_t added = 0;
    size_t removed = 0;

    for (size_t i = 0; i < delta->count; i++) {
        struct delta_row *row = &delta->rows[i];

        if (row->action == DELTA_REMOVED) {
            all[row->before - before->items].row = row;
            removed++;
        } else if (row->action == DELTA_ADDED) {
            all[before->count + (size_t)(row->after - after->items)].row = row;
            added++;
        }
    }
    if (added == 0 || removed == 0) {
        return;
    }
    for (size_t i = 0; i < total; i++) {
        bool later = i >= before->count;
        const struct item *item = later ? &after->items[i - before->count] : &before->items[i];

        if (item->kind == ITEM_MANAGED) {
            all[count++] = (struct candidate){item, all[i].row, later};
        }
    }
    pair_by(all, count, by_content);
    pair_by(all, count, by_id);
}

static void match_addresses(const struct inventory *before, const struct inventory *after,
                            struct delta *delta)
{
    for (size_t i = 0, j = 0; i < before->count || j < after->count;) {
        int order = i == before->count ? 1
                    : j == after->count
                        ? -1
                        : address_order(before->items[i].address, after->items[j].address);
        const struct item *old = order <= 0 ? &before->items[i++] : NULL;
        const struct item *new = order >= 0 ? &after->items[j++] : NULL;

        if (order != 0) {
            delta->rows[delta->count++] =
                (struct delta_row){order < 0 ? DELTA_REMOVED : DELTA_ADDED, old, new};
        } else if (!sha256_equals(old->fingerprint, new->fingerprint) || by_origin(old, new) != 0) {
            delta->rows[delta->count++] = (struct delta_row){DELTA_CHANGED, old, new};
        }
    }
}

void delta_between(const struct inventory *before, const struct inventory *after,
                   struct delta *delta)
{
    size_t kept = 0;

    *delta = (struct delta){0};
    delta->rows = mem_resize(NULL, before->count + after->count + 1, sizeof(*delta->rows));
    match_addresses(before, after, delta);
    find_moves(before, after, delta);
    for (size_t i = 0; i < delta->count; i++) {
        const struct item *item = delta_item(&delta->rows[i]);

        if (item != NULL) {
            delta->counts[item->kind][delta->rows[i].action]++;
            delta->rows[kept++] = delta->rows[i];
        }
    }
    delta->count = kept;
}
