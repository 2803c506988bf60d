#include "backend/monitor/drop_watch.h"

#include <pthread.h>
#include <sys/queue.h>

#include "backend/insight/alarm.h"
#include "backend/insight/operation_view.h"
#include "backend/ledger/records/version.h"
#include "backend/monitor/notice.h"
#include "base/budget.h"
#include "base/text.h"
#include "base/ticker.h"

enum {
    WATCHED_MAX = OBSERVER_BACKLOG_MAX,
    FAILURES_MAX = 600,
};

/* The newest version that this node has written for an operation. */
struct watched {
    TAILQ_ENTRY(watched) link;
    struct name name;
    int64_t number;
    char *lock_id; /* NULL without a lock. */
    int failures;
};

struct drop_watch {
    struct drop_watch_options options;
    struct observer *observer;
    struct ticker *ticker;
    pthread_mutex_t mutex; /* Guards the rest. */
    TAILQ_HEAD(, watched) queue;
    size_t count;
};

static void watched_free(struct watched *watched)
{
    if (watched != NULL) {
        free(watched->lock_id);
        free(watched);
    }
}

/* Takes over `watched`. Of an operation's versions, only the newest stays in the queue. */
static void enqueue_watched(struct drop_watch *watch, struct watched *watched)
{
    pthread_mutex_lock(&watch->mutex);
    struct watched *same = TAILQ_FIRST(&watch->queue);
    while (same != NULL && !(text_equals(same->lock_id, watched->lock_id) &&
                             text_equals(same->name.text, watched->name.text))) {
        same = TAILQ_NEXT(same, link);
    }
    if (same != NULL) {
        same->number = watched->number > same->number ? watched->number : same->number;
    } else if (watch->count < WATCHED_MAX) {
        TAILQ_INSERT_TAIL(&watch->queue, watched, link);
        watch->count++;
        watched = NULL;
    }
    pthread_mutex_unlock(&watch->mutex);
    watched_free(watched);
}

static struct watched *dequeue_watched(struct drop_watch *watch)
{
    pthread_mutex_lock(&watch->mutex);
    struct watched *watched = TAILQ_FIRST(&watch->queue);
    if (watched != NULL) {
        TAILQ_REMOVE(&watch->queue, watched, link);
        watch->count--;
    }
    pthread_mutex_unlock(&watch->mutex);
    return watched;
}

/* A kind of version that sends no webhook, such as an import, tells of what happened long ago. */
static void watch_commit(void *self, const struct commit *commit)
{
    struct drop_watch *watch = self;
    struct version version = version_of(commit->entry);

    if (!commit->is_version || kind_table[version.kind].headline == NULL ||
        !webhooks_want(watch->options.webhooks, KIND_RESOURCES_DROPPED, commit->name->text)) {
        return;
    }
    struct watched *watched = mem_alloc(sizeof(*watched));
    watched->name = *commit->name;
    watched->number = commit->entry->number;
    watched->lock_id = version.kind == KIND_WRITE ? mem_strdup(version.lock.id) : NULL;
    enqueue_watched(watch, watched);
}

/* The version's lock has ended. */
static enum status report_loss(const struct drop_watch_options *options,
                               const struct watched *watched, struct error *err)
{
    SCOPED(operations) operations = {0};
    enum status status =
        operations_find_one(options->ledger, &watched->name, watched->number, &operations, err);

    if (status != ST_OK || operations.items[0].last->number != watched->number) {
        return status;
    }
    const struct operation *operation = &operations.items[0];
    json_auto_t *versions = json_pack("[{sI}]", "version", (json_int_t)watched->number);
    operations_add_to_versions(options->index, &watched->name, &operations, versions);

    const json_t *view = json_object_get(json_array_get(versions, 0), "operation");
    struct loss loss = loss_of(operation, json_object_get(view, "changes"));
    if (loss.removed > 0) {
        const struct commit whole = {&watched->name, .is_version = true, .entry = operation->last,
                                     .previous = operation->before};

        webhooks_send(options->webhooks, notice_of_drop(&whole, operation->first, loss.removed));
    }
    return ST_OK;
}

static void look_at_queue(struct drop_watch *watch)
{
    pthread_mutex_lock(&watch->mutex);
    size_t count = watch->count;
    pthread_mutex_unlock(&watch->mutex);

    for (struct watched *watched; count > 0 && (watched = dequeue_watched(watch)) != NULL;
         count--) {
        struct error ignored; /* Requests report a store or lock service that fails. */
        bool under_way = false;
        enum status status = operation_holds_lock(watch->options.ledger, &watched->name,
                                                  watched->lock_id, &under_way, &ignored);

        if (status == ST_OK && !under_way) {
            status = report_loss(&watch->options, watched, &ignored);
        }
        if (status == ST_OK ? under_way : ++watched->failures < FAILURES_MAX) {
            enqueue_watched(watch, watched);
        } else {
            watched_free(watched);
        }
        if (status != ST_OK) {
            break;
        }
    }
}

static void look_within_budget(void *self)
{
    struct drop_watch *watch = self;
    struct budget_account *account = budget_account_new(watch->options.budget, BUDGET_QUERY);

    {
        BUDGET_SCOPE(account);

        look_at_queue(watch);
    }
    budget_account_free(account);
}

struct drop_watch *drop_watch_new(const struct drop_watch_options *options)
{
    struct drop_watch *watch = mem_alloc(sizeof(*watch));

    watch->options = *options;
    pthread_mutex_init(&watch->mutex, NULL);
    TAILQ_INIT(&watch->queue);
    watch->observer = ledger_observe(options->ledger, watch_commit, watch);
    watch->ticker = ticker_new(options->interval_ms, look_within_budget, watch);
    return watch;
}

void drop_watch_free(struct drop_watch *watch)
{
    if (watch == NULL) {
        return;
    }
    observer_free(watch->observer);
    ticker_free(watch->ticker);
    look_within_budget(watch);
    for (struct watched *watched; (watched = dequeue_watched(watch)) != NULL;) {
        watched_free(watched);
    }
    pthread_mutex_destroy(&watch->mutex);
    free(watch);
}
