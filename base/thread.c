#include "base/thread.h"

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

bool thread_start(pthread_t *thread, void *(*run)(void *self), void *self)
{
    if (!budget_take_thread()) {
        return false;
    }
    struct thread_task *task = mem_alloc(sizeof(*task));
    *task = (struct thread_task){run, self, budget_current()};
    if (pthread_create(thread, NULL, run_for_account, task) != 0) {
        budget_return_thread();
        free(task);
        return false;
    }
    return true;
}
