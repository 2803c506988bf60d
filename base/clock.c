#include "base/clock.h"

#include <errno.h>
#include <time.h>

#include "base/random.h"

enum {
    SLICE_MS = 50,
    FIRST_PAUSE_MS = 20,
    LONGEST_PAUSE_MS = 1000
};

static int64_t read_ms(clockid_t id)
{
    struct timespec now;

    clock_gettime(id, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int64_t system_wall_ms(void *self)
{
    (void)self;
    return read_ms(CLOCK_REALTIME);
}

static int64_t system_steady_ms(void *self)
{
    (void)self;
    return read_ms(CLOCK_MONOTONIC);
}

static void system_sleep_ms(void *self, int64_t duration_ms)
{
    struct timespec left = {duration_ms / 1000, duration_ms % 1000 * 1000000};

    (void)self;
    while (nanosleep(&left, &left) != 0 && errno == EINTR) {
    }
}

const struct clock system_clock = {system_wall_ms, system_steady_ms, system_sleep_ms, NULL};

int64_t clock_wall_ms(const struct clock *clock)
{
    return clock->wall_ms(clock->self);
}

int64_t clock_steady_ms(const struct clock *clock)
{
    return clock->steady_ms(clock->self);
}

void clock_sleep_ms(const struct clock *clock, int64_t duration_ms)
{
    clock->sleep_ms(clock->self, duration_ms);
}

bool clock_sleep_unless(const struct clock *clock, int64_t duration_ms, const _Atomic bool *stop)
{
    for (; duration_ms > 0 && (stop == NULL || !*stop); duration_ms -= SLICE_MS) {
        clock_sleep_ms(clock, duration_ms < SLICE_MS ? duration_ms : SLICE_MS);
    }
    return stop == NULL || !*stop;
}

struct backoff backoff_start(const struct clock *clock, int64_t wait_ms)
{
    return (struct backoff){clock, clock_steady_ms(clock) + wait_ms, FIRST_PAUSE_MS};
}

bool backoff_pause(struct backoff *backoff)
{
    int64_t left_ms = backoff->deadline_ms - clock_steady_ms(backoff->clock);
    uint16_t jitter = 0;

    if (left_ms <= 0) {
        return false;
    }
    random_fill(&jitter, sizeof(jitter));
    int64_t pause_ms = backoff->pause_ms / 2 + jitter % (backoff->pause_ms / 2);
    clock_sleep_ms(backoff->clock, pause_ms < left_ms ? pause_ms : left_ms);
    backoff->pause_ms =
        2 * backoff->pause_ms < LONGEST_PAUSE_MS ? 2 * backoff->pause_ms : LONGEST_PAUSE_MS;
    return true;
}
