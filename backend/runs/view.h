/* Runs as callers are shown them. */
#pragma once

#include "backend/runs/book.h"

/* The protocol's Run object. */
json_t *view_run(const struct book *book, const json_t *run);
