/* The memory that a node's requests and background work may use together.
 *
 * Each piece of work has an account, which measures what its threads allocate (see mem.h). Code
 * whose memory grows with its input calls budget_reserve before each step. That call waits until
 * the budget covers the account, or refuses work that can never fit.
 *
 * A quarter of the budget is a pool that all accounts share, and queries may fill only half of
 * that. The rest is for one account at a time, and those that find the pool full queue for it, by
 * priority and then by arrival. The account that has it never waits, so the queue always moves. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/buf.h"
#include "base/error.h"

enum budget_priority {
    BUDGET_QUERY,  /* Diffs, the index, and all else that no apply waits for. */
    BUDGET_CLIENT, /* A client's reads and locks. */
    BUDGET_UPLOAD, /* These wait without a time limit, since a refusal could lose a write. */
    BUDGET_SHARED, /* See BUDGET_SHARED_SCOPE. */
};

struct budget_options {
    size_t bytes;
    size_t threads_max; /* That accounts may start, all together. */
    int wait_s;
};

struct budget *budget_new(const struct budget_options *options);
/* All its accounts must have been freed. NULL is fine. */
void budget_free(struct budget *budget);

/* A NULL budget gives a NULL account. Every call here takes that, and it sets no limit. */
struct budget_account *budget_account_new(struct budget *budget, enum budget_priority priority);
void budget_account_free(struct budget_account *account);

/* Has this thread work for that account until the end of the enclosing block. */
#define BUDGET_SCOPE(account)                                                                      \
    __attribute__((unused)) SCOPED(budget_scope) budget_scope = budget_enter(account)

struct budget_scope {
    struct budget_account *outer;
    int64_t outer_reserved;
};

struct budget_scope budget_enter(struct budget_account *account);
void budget_scope_release(struct budget_scope *scope);

/* For work that other requests wait for, of which a node does little at a time. It never waits for
 * memory, since the request that has the memory may be one of those. So it is outside the budget,
 * and is only refused what no account could have. Lasts until the end of the enclosing block. */
#define BUDGET_SHARED_SCOPE()                                                                      \
    __attribute__((unused)) SCOPED(budget_shared_scope) budget_shared_scope = budget_enter_shared()

struct budget_shared_scope {
    struct budget_account *account;
    struct budget_scope scope;
};

struct budget_shared_scope budget_enter_shared(void);
void budget_shared_scope_release(struct budget_shared_scope *shared);

/* The calls below are about this thread's account. */

/* Covers what the account has now, `bytes` more for this thread, and one more copy of the account's
 * largest block, so that any array can grow. This takes the place of the thread's last reservation.
 * It may wait, so the caller should hold no mutex that other requests need.
 * ST_REFUSED: CAUSE_TOO_LARGE, if that is more than one account can ever have.
 * ST_UNAVAILABLE: other work kept the memory for longer than `wait_s`. */
enum status budget_reserve(size_t bytes, struct error *err);

/* The same for a caller that holds such a mutex: it never waits. */
enum status budget_reserve_now(size_t bytes, struct error *err);

/* As buf_reserve, once the budget covers it. Room for a small buffer is always there. */
enum status budget_grow(struct buf *buf, size_t len, struct error *err);

/* The largest buffer that the account is sure to be able to fill piece by piece, and then copy. */
size_t budget_largest_buffer(void);

/* For work that will grow no more: gives back all but what the account has now. */
void budget_shrink(void);

/* Starts a short-lived thread, to be joined, that works for the same account. False if the budget
 * or the system has no thread to spare: the caller then does the work. */
bool budget_start_thread(pthread_t *thread, void *(*run)(void *self), void *self);

/* Lets a test see what is granted, and who waits. */
struct budget_usage {
    int64_t granted_bytes;
    size_t waiting;
};

struct budget_usage budget_usage(struct budget *budget);
