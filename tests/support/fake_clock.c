#include "tests/support/fake_clock.h"

static int64_t now_ms(void *self)
{
    struct fake_clock *fake = self;

    return fake->now_ms;
}

static int64_t wall_ms(void *self)
{
    struct fake_clock *fake = self;

    return fake->now_ms + fake->jump_ms;
}

static void sleep_ms(void *self, int64_t duration_ms)
{
    struct fake_clock *fake = self;

    fake->now_ms += duration_ms;
}

void fake_clock_init(struct fake_clock *fake)
{
    fake->clock = (struct clock){wall_ms, now_ms, sleep_ms, fake};
    fake->jump_ms = 0;
    fake->now_ms = INT64_C(1767225600000); /* 2026-01-01 */
}
