#include "base/ticker.h"

#include <pthread.h>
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

static struct timespec time_after(clockid_t clock, int64_t wait_ms)
{
    struct timespec until;

    clock_gettime(clock, &until);
    int64_t nanoseconds = until.tv_nsec + wait_ms % 1000 * 1000000;
    until.tv_sec += wait_ms / 1000 + nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    return until;
}

/* False once the ticker is to stop. */
static bool wait_one_interval(struct ticker *ticker)
{
    struct timespec until = time_after(CLOCK_MONOTONIC, ticker->interval_ms);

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

static void ask_to_stop(struct ticker *ticker)
{
    pthread_mutex_lock(&ticker->mutex);
    ticker->stopping = true;
    pthread_cond_signal(&ticker->stop_asked);
    pthread_mutex_unlock(&ticker->mutex);
}

static void destroy(struct ticker *ticker)
{
    pthread_cond_destroy(&ticker->stop_asked);
    pthread_mutex_destroy(&ticker->mutex);
    free(ticker);
}

void ticker_free(struct ticker *ticker)
{
    if (ticker != NULL) {
        ask_to_stop(ticker);
        pthread_join(ticker->thread, NULL);
        destroy(ticker);
    }
}

bool ticker_free_within(struct ticker *ticker, int64_t wait_ms)
{
    struct timespec until = time_after(CLOCK_REALTIME, wait_ms);

    ask_to_stop(ticker);
    if (pthread_timedjoin_np(ticker->thread, NULL, &until) != 0) {
        pthread_detach(ticker->thread);
        return false;
    }
    destroy(ticker);
    return true;
}
