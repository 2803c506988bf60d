#include "base/parallel.h"

#include <stdatomic.h>

#include "base/budget.h"

enum {
    EXTRA_THREADS_MAX = 7
};

struct work {
    size_t count;
    parallel_step *step;
    void *self;
    atomic_size_t next;
    atomic_int status;
    struct error *err;
};

static void *run_steps(void *argument)
{
    struct work *work = argument;
    struct error err;

    for (size_t i = work->next++; i < work->count && work->status == ST_OK; i = work->next++) {
        enum status status = work->step(work->self, i, &err);
        int expected = ST_OK;

        if (status != ST_OK &&
            atomic_compare_exchange_strong(&work->status, &expected, (int)status)) {
            *work->err = err;
        }
    }
    return NULL;
}

enum status parallel_for(size_t count, parallel_step *step, void *self, struct error *err)
{
    struct work work = {.count = count, .step = step, .self = self, .err = err};
    pthread_t threads[EXTRA_THREADS_MAX];
    size_t started = 0;

    /* Where a thread cannot be had, the others do its share. */
    while (started < EXTRA_THREADS_MAX && started + 1 < count &&
           budget_start_thread(&threads[started], run_steps, &work)) {
        started++;
    }
    run_steps(&work);
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
    return (enum status)work.status;
}
