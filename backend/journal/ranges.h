/* Sets of entry numbers, as records spell them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/doc.h"

struct range {
    int64_t first;
    int64_t last;
};

/* Ranges are a JSON list of [first, last], ascending. `number` is above all that it has. */
void ranges_add(json_t *ranges, int64_t number);
struct range ranges_at(const json_t *ranges, size_t index);
bool ranges_contain(const json_t *ranges, int64_t number);
int64_t ranges_count(const json_t *ranges);
/* These two take NULL for no ranges, and give a new list. */
json_t *ranges_with(const json_t *ranges, int64_t number);
json_t *ranges_without(const json_t *ranges, const json_t *removed);
