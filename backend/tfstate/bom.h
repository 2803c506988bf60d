/* Drops a UTF-8 byte order mark from the start of a stream. The clients cannot read past one. */
#pragma once

#include "base/buf.h"

/* Start with the first three members. */
struct bom_filter {
    void (*take)(void *self, struct span bytes);
    void (*drop)(void *self, struct span mark); /* Comes before any `take`. May be NULL. */
    void *self;
    size_t matched;
    bool decided;
};

void bom_filter_add(struct bom_filter *filter, struct span bytes);
/* Passes on what was held back. */
void bom_filter_finish(struct bom_filter *filter);
