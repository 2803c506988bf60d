#include "base/thread.h"

#include <sched.h>

static bool start_on(const cpu_set_t *processors, pthread_t *thread, void *(*run)(void *self),
                     void *self)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof(*processors), processors);

    bool started = pthread_create(thread, &attributes, run, self) == 0;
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
    return pthread_create(thread, NULL, run, self) == 0;
}
