#include "base/ticker.h"

#include <pthread.h>
#include <stdbool.h>
#include <time.h>

#include "base/mem.h"

struct ticker {
    int64_t interval_ms;
    void (*tick)(void *self);
    void *self;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t stop_asked;
    bool stopping;
};

/* False once the ticker is to stop. */
static bool wait_one_interval(struct ticker *ticker)
{
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t nanoseconds = until.tv_nsec + ticker->interval_ms % 1000 * 1000000;
    until.tv_sec += ticker->interval_ms / 1000 + nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;

    pthread_mutex_lock(&ticker->mutex);
    while (!ticker->stopping &&
           pthread_cond_timedwait(&ticker->stop_asked, &ticker->mutex, &until) == 0) {
    }
    bool go_on = !ticker->stopping;
    pthread_mutex_unlock(&ticker->mutex);
    return go_on;
}

static void *run(void *argument)
{
    struct ticker *ticker = argument;

    while (wait_one_interval(ticker)) {
        ticker->tick(ticker->self);
    }
    return NULL;
}

struct ticker *ticker_new(int64_t interval_ms, void (*tick)(void *self), void *self)
{
    struct ticker *ticker = mem_alloc(sizeof(*ticker));
    pthread_condattr_t steady;

    *ticker = (struct ticker){.interval_ms = interval_ms, .tick = tick, .self = self};
    pthread_mutex_init(&ticker->mutex, NULL);
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&ticker->stop_asked, &steady);
    pthread_condattr_destroy(&steady);
    /* A thread is refused for want of memory, or of something that costs as little. */
    return mem_check(pthread_create(&ticker->thread, NULL, run, ticker) == 0 ? ticker : NULL);
}

void ticker_free(struct ticker *ticker)
{
    if (ticker == NULL) {
        return;
    }
    pthread_mutex_lock(&ticker->mutex);
    ticker->stopping = true;
    pthread_cond_signal(&ticker->stop_asked);
    pthread_mutex_unlock(&ticker->mutex);
    pthread_join(ticker->thread, NULL);
    pthread_cond_destroy(&ticker->stop_asked);
    pthread_mutex_destroy(&ticker->mutex);
    free(ticker);
}
