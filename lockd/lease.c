#include "lockd/lease.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

enum {
    RENEWALS_PER_TTL = 3,
    NS_PER_MS = 1000000,
    NS_PER_SECOND = 1000000000
};

struct lease {
    struct locks *locks;
    char *name;
    char *id;
    int64_t ttl_ms;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t mutex;
    pthread_cond_t stop_asked;
    bool stopping;
};

/* False if the lease was stopped meanwhile. */
static bool wait_for_turn(struct lease *lease)
{
    int64_t pause_ms = 1 + (lease->ttl_ms - 1) / RENEWALS_PER_TTL;
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t ns = until.tv_nsec + pause_ms % 1000 * NS_PER_MS;
    until.tv_sec += pause_ms / 1000 + ns / NS_PER_SECOND;
    until.tv_nsec = ns % NS_PER_SECOND;

    pthread_mutex_lock(&lease->mutex);
    while (!lease->stopping &&
           pthread_cond_timedwait(&lease->stop_asked, &lease->mutex, &until) != ETIMEDOUT) {
    }
    bool due = !lease->stopping;
    pthread_mutex_unlock(&lease->mutex);
    return due;
}

static void *keep_renewing(void *self)
{
    struct lease *lease = self;
    struct error ignored;

    while (wait_for_turn(lease)) {
        locks_renew(lease->locks, (struct lock_key){lease->name, lease->id}, lease->ttl_ms,
                    &ignored);
    }
    return NULL;
}

struct lease *lease_new(struct locks *locks, struct lock_key key, int64_t ttl_ms)
{
    struct lease *lease = mem_alloc(sizeof(*lease));
    pthread_condattr_t steady;

    lease->locks = locks;
    lease->name = mem_strdup(key.name);
    lease->id = mem_strdup(key.id);
    lease->ttl_ms = ttl_ms;
    pthread_mutex_init(&lease->mutex, NULL);
    pthread_condattr_init(&steady);
    pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
    pthread_cond_init(&lease->stop_asked, &steady);
    pthread_condattr_destroy(&steady);

    /* To get no thread is the same as to have every renewal fail. */
    lease->has_thread =
        ttl_ms > 0 && pthread_create(&lease->thread, NULL, keep_renewing, lease) == 0;
    return lease;
}

void lease_free(struct lease *lease)
{
    if (lease == NULL) {
        return;
    }
    pthread_mutex_lock(&lease->mutex);
    lease->stopping = true;
    pthread_cond_signal(&lease->stop_asked);
    pthread_mutex_unlock(&lease->mutex);
    if (lease->has_thread) {
        pthread_join(lease->thread, NULL);
    }
    pthread_cond_destroy(&lease->stop_asked);
    pthread_mutex_destroy(&lease->mutex);
    free(lease->name);
    free(lease->id);
    free(lease);
}
