/* Changes parts of a body in one pass, without unpacking it whole. */
#pragma once

#include "backend/tfstate/excerpts.h"

/* Puts `text`, and then a part of the source, in the place of a part of the target. */
struct edit {
    struct tfstate_extent old;
    const char *text;
    size_t excerpt_at;
    size_t excerpt_len;
    size_t order;
};

struct edits {
    struct edit *items;
    size_t count;
    struct excerpts excerpts; /* The caller fetches these from the source before edits_apply. */
};

void edits_release(struct edits *edits);

/* Borrows `text`. Edits at one place keep their order, and only the first replaces anything. */
void edits_add(struct edits *edits, struct tfstate_extent old, const char *text,
               struct tfstate_extent copied);

/* Gives a new body. */
struct body *edits_apply(struct edits *edits, struct body *target);
