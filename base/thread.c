#include "base/thread.h"

#include <sched.h>

#include "base/budget.h"
#include "base/mem.h"

struct thread_task {
    void *(*run)(void *self);
    void *self;
    struct budget_account *account;
};

static void *run_for_account(void *argument)
{
    SCOPED_FREE struct thread_task *task = argument;
    BUDGET_SCOPE(task->account);

    task->run(task->self);
    budget_return_thread();
    return NULL;
}

static bool start_with(const pthread_attr_t *attributes, pthread_t *thread,
                       void *(*run)(void *self), void *self)
{
    if (!budget_take_thread()) {
        return false;
    }
    struct thread_task *task = mem_alloc(sizeof(*task));
    *task = (struct thread_task){run, self, budget_current()};
    if (pthread_create(thread, attributes, run_for_account, task) != 0) {
        budget_return_thread();
        free(task);
        return false;
    }
    return true;
}

bool thread_start(pthread_t *thread, void *(*run)(void *self), void *self)
{
    return start_with(NULL, thread, run, self);
}

static bool start_on(const cpu_set_t *processors, pthread_t *thread, void *(*run)(void *self),
                     void *self)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof(*processors), processors);

    bool started = start_with(&attributes, thread, run, self);
    pthread_attr_destroy(&attributes);
    return started;
}

bool thread_start_beside(pthread_t *thread, void *(*run)(void *self), void *self)
{
    cpu_set_t others;
    int present = sched_getcpu();

    if (present >= 0 && sched_getaffinity(0, sizeof(others), &others) == 0) {
        CPU_CLR((size_t)present, &others);
        if (CPU_COUNT(&others) == 0) {
            return false;
        }
        if (start_on(&others, thread, run, self)) {
            return true;
        }
    }
    /* A sandbox may forbid choosing processors. */
    return thread_start(thread, run, self);
}
