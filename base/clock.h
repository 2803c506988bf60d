/* Time, passed in so that tests can move it, and the pauses between retries. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct clock {
    int64_t (*wall_ms)(void *self);   /* Since 1970, UTC. */
    int64_t (*steady_ms)(void *self); /* Never steps; for intervals only. */
    void (*sleep_ms)(void *self, int64_t duration_ms);
    void *self;
};

extern const struct clock system_clock;

int64_t clock_wall_ms(const struct clock *clock);
int64_t clock_steady_ms(const struct clock *clock);
void clock_sleep_ms(const struct clock *clock, int64_t duration_ms);
/* The same, but ends soon after `stop` is set, and then gives false. `stop` may be NULL. */
bool clock_sleep_unless(const struct clock *clock, int64_t duration_ms, const _Atomic bool *stop);

/* Growing, jittered pauses within a time limit: `do { ... } while (failed && backoff_pause(&b))`.
 */
struct backoff {
    const struct clock *clock;
    int64_t deadline_ms;
    int64_t pause_ms;
};

struct backoff backoff_start(const struct clock *clock, int64_t wait_ms);
/* False, at once, when the time is up. */
bool backoff_pause(struct backoff *backoff);
