/* Seeded choices. Each thread has dice of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct dice {
    unsigned short state[3];
};

/* Each `stream` of one seed has its own sequence. */
struct dice dice_seeded(int64_t seed, int64_t stream);
/* Both ends included. */
int64_t dice_between(struct dice *dice, int64_t low, int64_t high);
bool dice_one_in(struct dice *dice, int64_t count);
void dice_sleep(struct dice *dice, int64_t shortest_ms, int64_t longest_ms);
