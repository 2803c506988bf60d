#include "tests/support/dice.h"

#include <string.h>

#include "base/clock.h"
#include "base/digest.h"

struct dice dice_seeded(int64_t seed, int64_t stream)
{
    const int64_t both[] = {seed, stream};
    struct sha256 mixed = sha256_of((struct span){(const char *)both, sizeof(both)});
    struct dice dice;

    memcpy(dice.state, mixed.bytes, sizeof(dice.state));
    return dice;
}

int64_t dice_between(struct dice *dice, int64_t low, int64_t high)
{
    return low + nrand48(dice->state) % (high - low + 1);
}

bool dice_one_in(struct dice *dice, int64_t count)
{
    return dice_between(dice, 1, count) == 1;
}

void dice_sleep(struct dice *dice, int64_t shortest_ms, int64_t longest_ms)
{
    clock_sleep_ms(&system_clock, dice_between(dice, shortest_ms, longest_ms));
}
