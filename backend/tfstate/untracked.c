#include "backend/tfstate/untracked.h"

#include "backend/tfstate/identity.h"
#include "base/doc.h"
#include "base/text.h"

void untracked_release(struct untracked *untracked)
{
    free((void *)untracked->rows);
    *untracked = (struct untracked){0};
}

/* An attribute that only one side has says nothing: a newer provider may have added it. */
static bool both_have_and_differ(const char *a, const char *b)
{
    return a[0] != '\0' && b[0] != '\0' && !text_equals(a, b);
}

/* Whether the row's two sides stand for different objects, or it has only one side. */
static bool changes_object(const struct delta_row *row)
{
    return delta_item(row)->kind == ITEM_MANAGED &&
           (row->before == NULL || row->after == NULL ||
            both_have_and_differ(row->before->id, row->after->id) ||
            both_have_and_differ(row->before->arn, row->after->arn));
}

void untracked_find(const struct delta *delta, struct untracked *untracked)
{
    json_auto_t *arrivals = json_object(); /* By object: how many instances came to stand for it. */
    struct sha256_hex object;

    *untracked = (struct untracked){0};
    untracked->rows =
        (const struct delta_row **)mem_resize(NULL, delta->count + 1, sizeof(struct delta_row *));
    for (const struct delta_row *row = delta->rows; row < delta->rows + delta->count; row++) {
        if (row->after != NULL && changes_object(row) && identity_of(row->after, false, &object)) {
            doc_set_number(arrivals, object.text, doc_number(arrivals, object.text, 0) + 1);
        }
    }
    for (const struct delta_row *row = delta->rows; row < delta->rows + delta->count; row++) {
        if (row->before == NULL || !changes_object(row)) {
            continue;
        }
        int64_t arrived =
            identity_of(row->before, false, &object) ? doc_number(arrivals, object.text, 0) : 0;

        if (arrived > 0) {
            doc_set_number(arrivals, object.text, arrived - 1);
        } else {
            untracked->rows[untracked->count++] = row;
        }
    }
}
