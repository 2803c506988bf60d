#include "base/clock_watch.h"

#include <stdlib.h>

void clock_watch_init(struct clock_watch *watch, const struct clock *clock)
{
    watch->clock = clock;
    watch->since_ms = clock_steady_ms(clock);
    watch->offset_ms = watch->believed_offset_ms = clock_wall_ms(clock) - watch->since_ms;
    pthread_mutex_init(&watch->mutex, NULL);
}

void clock_watch_release(struct clock_watch *watch)
{
    pthread_mutex_destroy(&watch->mutex);
}

struct clock_reading clock_watch_read(struct clock_watch *watch)
{
    pthread_mutex_lock(&watch->mutex);
    struct clock_reading reading = {.wall_ms = clock_wall_ms(watch->clock)};
    int64_t steady_ms = clock_steady_ms(watch->clock);
    int64_t offset_ms = reading.wall_ms - steady_ms;

    if (llabs(offset_ms - watch->offset_ms) > CLOCK_TOLERANCE_MS) {
        watch->offset_ms = offset_ms;
        watch->since_ms = steady_ms;
    }
    reading.is_believed = steady_ms - watch->since_ms >= CLOCK_PROOF_MS;
    if (reading.is_believed) {
        watch->believed_offset_ms = offset_ms;
    } else if (watch->believed_offset_ms - offset_ms > CLOCK_TOLERANCE_MS) {
        reading.behind_ms = watch->believed_offset_ms - offset_ms;
    }
    pthread_mutex_unlock(&watch->mutex);
    return reading;
}
