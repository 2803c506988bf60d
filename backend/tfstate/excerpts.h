/* Copies parts of a body in one pass, without unpacking it whole. */
#pragma once

#include "backend/journal/body.h"
#include "backend/tfstate/summary.h"

struct excerpts {
    struct excerpt *items;
    size_t count;
    size_t size; /* Of all that is asked for. */
    struct buf bytes;
};

void excerpts_release(struct excerpts *excerpts);

/* Asks for a part, which must not overlap another. Returns where it will be in `bytes`: right after
 * the one that was asked for last. */
size_t excerpts_ask(struct excerpts *excerpts, struct tfstate_extent at);

/* Fills `bytes`. `body` may be NULL if nothing was asked for. Fails as budget_reserve does. */
enum status excerpts_fetch(struct excerpts *excerpts, struct body *body, struct error *err);
