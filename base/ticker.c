#include "base/ticker.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "base/mem.h"

struct ticker {
    int64_t interval_ms;
    void (*tick)(void *self);
    void *self;
    pthread_t thread;
    sem_t stop; /* Posted once, to end the thread. */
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

static void *ticker_thread(void *argument)
{
    struct ticker *ticker = argument;
    struct timespec next = time_after(CLOCK_MONOTONIC, ticker->interval_ms);

    while (sem_clockwait(&ticker->stop, CLOCK_MONOTONIC, &next) != 0) {
        if (errno != EINTR) {
            ticker->tick(ticker->self);
            next = time_after(CLOCK_MONOTONIC, ticker->interval_ms);
        }
    }
    return NULL;
}

struct ticker *ticker_new(int64_t interval_ms, void (*tick)(void *self), void *self)
{
    struct ticker *ticker = mem_alloc(sizeof(*ticker));

    *ticker = (struct ticker){.interval_ms = interval_ms, .tick = tick, .self = self};
    sem_init(&ticker->stop, 0, 0);
    /* Failing to start a thread is treated like running out of memory. */
    return mem_check(pthread_create(&ticker->thread, NULL, ticker_thread, ticker) == 0 ? ticker
                                                                                       : NULL);
}

void ticker_free(struct ticker *ticker)
{
    if (ticker != NULL) {
        sem_post(&ticker->stop);
        pthread_join(ticker->thread, NULL);
        sem_destroy(&ticker->stop);
        free(ticker);
    }
}

bool ticker_free_within(struct ticker *ticker, int64_t wait_ms)
{
    struct timespec deadline = time_after(CLOCK_REALTIME, wait_ms);

    sem_post(&ticker->stop);
    if (pthread_timedjoin_np(ticker->thread, NULL, &deadline) != 0) {
        pthread_detach(ticker->thread);
        return false;
    }
    sem_destroy(&ticker->stop);
    free(ticker);
    return true;
}
