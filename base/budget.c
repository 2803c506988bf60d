#include "base/budget.h"

#include <stdatomic.h>
#include <sys/queue.h>
#include <time.h>

#include "base/units.h"

enum {
    /* An account this small is part of what its connection costs, and so never waits. */
    UNBUDGETED_BYTES = 64 * 1024,
    GRANT_STEP_BYTES = 128 * 1024,
};

struct budget_account {
    struct mem_meter meter;
    struct budget *budget;
    enum budget_priority priority;
    _Atomic int64_t reserved; /* By its threads, beyond what the meter shows. */
    _Atomic int64_t granted;  /* Changes under the budget's mutex. */
};

struct waiter {
    enum budget_priority priority;
    TAILQ_ENTRY(waiter) link;
};

struct budget {
    struct budget_options options;
    int64_t pool_bytes;
    int64_t exclusive_bytes;
    atomic_size_t threads;

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t changed;
    int64_t pool_used;
    int64_t pool_used_by_queries;
    struct budget_account *exclusive; /* It has nothing in the pool. */
    TAILQ_HEAD(, waiter) waiters;
    size_t waiting;
};

static _Thread_local struct budget_account *thread_account;
static _Thread_local int64_t thread_reserved;

struct budget *budget_new(const struct budget_options *options)
{
    struct budget *budget = mem_alloc(sizeof(*budget));

    budget->options = *options;
    budget->pool_bytes = (int64_t)options->bytes / 4;
    budget->exclusive_bytes = (int64_t)options->bytes - budget->pool_bytes;
    pthread_mutex_init(&budget->mutex, NULL);
    pthread_cond_init(&budget->changed, NULL);
    TAILQ_INIT(&budget->waiters);
    return budget;
}

void budget_free(struct budget *budget)
{
    if (budget != NULL) {
        pthread_cond_destroy(&budget->changed);
        pthread_mutex_destroy(&budget->mutex);
        free(budget);
    }
}

static int64_t held_in_pool(const struct budget_account *account)
{
    return account->budget->exclusive == account ? 0 : account->granted;
}

static bool fits_in_pool(const struct budget_account *account, int64_t bytes)
{
    const struct budget *budget = account->budget;
    int64_t more = bytes - held_in_pool(account);

    return more <= 0 || (budget->pool_used + more <= budget->pool_bytes &&
                         (account->priority != BUDGET_QUERY ||
                          budget->pool_used_by_queries + more <= budget->pool_bytes / 2));
}

/* With the mutex held. An account that fits in the pool goes there, and frees the exclusive part.
 */
static bool try_grant(struct budget_account *account, int64_t bytes, bool is_next)
{
    struct budget *budget = account->budget;
    bool was_exclusive = budget->exclusive == account;
    bool pooled = fits_in_pool(account, bytes);
    int64_t more = (pooled ? bytes : 0) - held_in_pool(account);

    if (!pooled && !was_exclusive && (budget->exclusive != NULL || !is_next)) {
        return false;
    }
    budget->pool_used += more;
    budget->pool_used_by_queries += account->priority == BUDGET_QUERY ? more : 0;
    if (!pooled || was_exclusive) {
        budget->exclusive = pooled ? NULL : account;
    }
    account->granted = bytes;
    if (more < 0 || (pooled && was_exclusive)) {
        pthread_cond_broadcast(&budget->changed);
    }
    return true;
}

static void lower_grant(struct budget_account *account, int64_t bytes)
{
    if (bytes < account->granted) {
        pthread_mutex_lock(&account->budget->mutex);
        try_grant(account, bytes, false);
        pthread_mutex_unlock(&account->budget->mutex);
    }
}

struct budget_account *budget_account_new(struct budget *budget, enum budget_priority priority)
{
    if (budget == NULL) {
        return NULL;
    }
    struct budget_account *account = mem_alloc(sizeof(*account));
    account->budget = budget;
    account->priority = priority;
    return account;
}

void budget_account_free(struct budget_account *account)
{
    if (account != NULL) {
        lower_grant(account, 0);
        free(account);
    }
}

static void set_reserved(int64_t bytes)
{
    if (thread_account != NULL && bytes != thread_reserved) {
        thread_account->reserved += bytes - thread_reserved;
    }
    thread_reserved = bytes;
}

static void work_for(struct budget_account *account, int64_t reserved)
{
    thread_account = account;
    thread_reserved = reserved;
    mem_meter_swap(account == NULL ? NULL : &account->meter);
}

struct budget_scope budget_enter(struct budget_account *account)
{
    struct budget_scope scope = {thread_account, thread_reserved};

    work_for(account, 0);
    return scope;
}

void budget_scope_release(struct budget_scope *scope)
{
    set_reserved(0);
    work_for(scope->outer, scope->outer_reserved);
}

struct budget_shared_scope budget_enter_shared(void)
{
    struct budget_account *account =
        budget_account_new(thread_account == NULL ? NULL : thread_account->budget, BUDGET_SHARED);

    return (struct budget_shared_scope){account, budget_enter(account)};
}

void budget_shared_scope_release(struct budget_shared_scope *shared)
{
    budget_scope_release(&shared->scope);
    budget_account_free(shared->account);
}

static int64_t grant_for(int64_t bytes)
{
    return bytes <= UNBUDGETED_BYTES ? 0 : (bytes / GRANT_STEP_BYTES + 1) * GRANT_STEP_BYTES;
}

static int64_t wanted_by(struct budget_account *account)
{
    int64_t used = account->meter.bytes;
    int64_t largest = account->meter.largest_block;

    /* It may have freed what other work allocated, such as an entry of a cache. */
    if (used < 0) {
        account->meter.bytes -= used;
        used = 0;
    }
    /* A block that is larger than all that is in use has been freed. */
    if (largest > used) {
        account->meter.largest_block = largest = used;
    }
    return grant_for(used + largest + account->reserved);
}

static void enqueue_waiter(struct budget *budget, struct waiter *waiter)
{
    struct waiter *behind = TAILQ_FIRST(&budget->waiters);

    while (behind != NULL && behind->priority >= waiter->priority) {
        behind = TAILQ_NEXT(behind, link);
    }
    if (behind != NULL) {
        TAILQ_INSERT_BEFORE(behind, waiter, link);
    } else {
        TAILQ_INSERT_TAIL(&budget->waiters, waiter, link);
    }
    budget->waiting++;
}

/* With the mutex held. False once the deadline has passed. */
static bool await_change(struct budget *budget, enum budget_priority priority,
                         const struct timespec *deadline)
{
    return (priority == BUDGET_UPLOAD ? pthread_cond_wait(&budget->changed, &budget->mutex)
                                      : pthread_cond_clockwait(&budget->changed, &budget->mutex,
                                                               CLOCK_MONOTONIC, deadline)) == 0;
}

static enum status await_grant(struct budget_account *account, bool may_wait, struct error *err)
{
    struct budget *budget = account->budget;
    struct waiter waiter = {.priority = account->priority};
    struct timespec deadline;
    int64_t wanted = 0;
    bool granted = false;

    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += budget->options.wait_s;
    pthread_mutex_lock(&budget->mutex);
    enqueue_waiter(budget, &waiter);
    do {
        wanted = wanted_by(account);
        granted = wanted <= budget->exclusive_bytes &&
                  try_grant(account, wanted, TAILQ_FIRST(&budget->waiters) == &waiter);
    } while (!granted && wanted <= budget->exclusive_bytes && may_wait &&
             await_change(budget, account->priority, &deadline));
    if (TAILQ_FIRST(&budget->waiters) == &waiter) {
        pthread_cond_broadcast(&budget->changed);
    }
    TAILQ_REMOVE(&budget->waiters, &waiter, link);
    budget->waiting--;
    pthread_mutex_unlock(&budget->mutex);

    if (granted) {
        return ST_OK;
    }
    set_reserved(0);
    return wanted > budget->exclusive_bytes
               ? error_refuse(err, CAUSE_TOO_LARGE,
                              "this needs more than the %s of memory that this node can give one "
                              "request. Give the node more memory, or raise memory_limit",
                              units_size(budget->exclusive_bytes).text)
               : error_set(err, ST_UNAVAILABLE,
                           "other requests are using this node's memory. Try again; if this lasts, "
                           "give the node more memory, or raise memory_limit");
}

static enum status reserve(size_t bytes, bool may_wait, struct error *err)
{
    struct budget_account *account = thread_account;

    if (account == NULL) {
        return ST_OK;
    }
    /* A damaged record can claim any size. */
    int64_t most = account->budget->exclusive_bytes;
    set_reserved(bytes < (size_t)most ? (int64_t)bytes : most);

    int64_t wanted = wanted_by(account);
    int64_t granted = account->granted;
    if (account->priority == BUDGET_SHARED && wanted <= most) {
        return ST_OK;
    }
    return wanted <= granted && wanted >= granted / 2 ? ST_OK : await_grant(account, may_wait, err);
}

enum status budget_reserve(size_t bytes, struct error *err)
{
    return reserve(bytes, true, err);
}

enum status budget_reserve_now(size_t bytes, struct error *err)
{
    return reserve(bytes, false, err);
}

enum status budget_grow(struct buf *buf, size_t len, struct error *err)
{
    bool grows = len >= buf->capacity - buf->len && buf->len + len > UNBUDGETED_BYTES;
    /* The length counts twice, since the buffer may become the account's largest block. */
    enum status status = grows ? budget_reserve(len < SIZE_MAX / 2 ? 2 * len : len, err) : ST_OK;

    if (status == ST_OK) {
        buf_reserve(buf, len);
    }
    return status;
}

/* A large buffer has up to an eighth to spare, and a reservation covers it twice. */
size_t budget_largest_buffer(void)
{
    return thread_account == NULL ? SIZE_MAX
                                  : (size_t)thread_account->budget->exclusive_bytes / 5 * 2;
}

void budget_shrink(void)
{
    if (thread_account != NULL) {
        set_reserved(0);
        lower_grant(thread_account, grant_for(thread_account->meter.bytes));
    }
}

struct thread_task {
    void *(*run)(void *self);
    void *self;
    struct budget_account *account;
};

static void thread_task_free(struct thread_task *task)
{
    if (task->account != NULL) {
        task->account->budget->threads--;
    }
    free(task);
}

static void *run_for_account(void *argument)
{
    struct thread_task *task = argument;
    BUDGET_SCOPE(task->account);

    task->run(task->self);
    thread_task_free(task);
    return NULL;
}

bool budget_start_thread(pthread_t *thread, void *(*run)(void *self), void *self)
{
    struct budget *budget = thread_account == NULL ? NULL : thread_account->budget;
    bool is_allowed = budget == NULL || budget->threads++ < budget->options.threads_max;
    struct thread_task *task = mem_alloc(sizeof(*task));

    *task = (struct thread_task){run, self, thread_account};
    if (!is_allowed || pthread_create(thread, NULL, run_for_account, task) != 0) {
        thread_task_free(task);
        return false;
    }
    return true;
}

struct budget_usage budget_usage(struct budget *budget)
{
    pthread_mutex_lock(&budget->mutex);
    struct budget_usage usage = {budget->pool_used +
                                     (budget->exclusive == NULL ? 0 : budget->exclusive->granted),
                                 budget->waiting};
    pthread_mutex_unlock(&budget->mutex);
    return usage;
}
