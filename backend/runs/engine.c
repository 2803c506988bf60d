/* Starting and stopping the engine, and the sweep, which looks after runs that nobody asks for. */
#include "backend/runs/queue.h"
#include "backend/runs/reconcile.h"
#include "base/cache.h"
#include "base/text.h"
#include "base/ticker.h"

enum {
    RECORDS_BUDGET_BYTES = 8 * 1024 * 1024,
    MEMOS_BUDGET_BYTES = 4 * 1024 * 1024,
    SCAN_EVERY_MS = 60 * 1000,
    SCAN_STATES = 50,
};

static void sweep_on_tick(void *runs)
{
    runs_sweep(runs);
}

struct runs *runs_new(const struct runs_options *options)
{
    struct runs *runs = mem_alloc(sizeof(*runs));
    const struct clock *clock = ledger_options_of(options->ledger)->clock;

    *runs = (struct runs){
        .limits = options->limits,
        .ledger = options->ledger,
        .workspaces = options->workspaces,
        .auth = options->auth,
        .log = options->log,
        .journals = ledger_journals(options->ledger),
        .clock = clock,
        .records = journals_cache_new(ledger_journals(options->ledger), RECORDS_BUDGET_BYTES),
        .memos = journals_cache_new(ledger_journals(options->ledger), MEMOS_BUDGET_BYTES),
        .rebuilding_queue = PTHREAD_MUTEX_INITIALIZER,
        .scanned_ms = clock_steady_ms(clock),
    };
    auth_use_run_tokens(options->auth, (struct run_verifier){secrets_verify_token, runs});
    if (runs->limits.sweep_ms > 0) {
        runs->sweeper = ticker_new(runs->limits.sweep_ms, sweep_on_tick, runs);
    }
    return runs;
}

void runs_free(struct runs *runs)
{
    if (runs != NULL) {
        ticker_free(runs->sweeper);
        cache_free(runs->records);
        cache_free(runs->memos);
        buf_release(&runs->scanned_to);
        free(runs);
    }
}

void runs_review(struct runs *runs, const struct name *name)
{
    SCOPED(run_journal) journal = {.runs = runs, .name = name};
    struct error err;

    if (reconcile_all(&journal, &err) != ST_OK) {
        runs_log_failure(runs, name, &err);
    }
}

static enum status sweep_workspace(struct runs *runs, const struct queue_item *item,
                                   struct error *err)
{
    SCOPED(run_journal) journal = {.runs = runs, .name = &item->name};
    enum status status = reconcile_all(&journal, err);
    bool is_idle = status == ST_OK;

    /* Any other run has a job or the lock, which must be watched, or waits for them. */
    for (size_t i = 0; i < journal.open_count; i++) {
        is_idle = is_idle && journal.open[i].status == STATUS_SAVED;
    }
    if (is_idle) {
        queue_mark_idle(runs, "sweep", item);
    }
    return is_idle && journal.open_count == 0 ? queue_dequeue(runs, item, err) : status;
}

static enum status scan_state(struct runs *runs, const struct name *name, const struct queue *queue,
                              struct error *err)
{
    SCOPED(run_journal) journal = {.runs = runs, .name = name};

    for (size_t i = 0; i < queue->count; i++) {
        if (text_equals(queue->items[i].name.text, name->text)) {
            return ST_OK;
        }
    }
    enum status status = reconcile_all(&journal, err);
    return status == ST_OK && journal.open_count > 0 ? queue_ensure(runs, name, err) : status;
}

/* One workspace's failure does not keep the sweep from the others. But a service that is down has
 * been waited for once, which is enough. */
static enum status log_unless_unavailable(struct runs *runs, const struct name *name,
                                          enum status status, const struct error *err)
{
    if (status == ST_OK || status == ST_UNAVAILABLE) {
        return status;
    }
    runs_log_failure(runs, name, err);
    return ST_OK;
}

/* Goes round all states, a page at a time, for open runs that the queue lacks. */
static enum status scan_next_states(struct runs *runs, const struct queue *queue, struct error *err)
{
    struct store_query query = {STATES_FOLDER, NULL, runs->scanned_to.data, SCAN_STATES};
    SCOPED(store_page) page = {0};
    enum status status = journals_list(runs->journals, &query, &page, err);

    buf_release(&runs->scanned_to);
    if (status == ST_OK && page.more) {
        buf_add_text(&runs->scanned_to, page.names.items[page.names.count - 1]);
    }
    for (size_t i = 0; status == ST_OK && i < page.names.count; i++) {
        struct span folder = span_of(page.names.items[i]);
        struct name name;

        if (name_from_flat(span_slice(folder, 0, folder.len - 1), &name)) {
            status = log_unless_unavailable(runs, &name, scan_state(runs, &name, queue, err), err);
        }
    }
    return status;
}

void runs_sweep(struct runs *runs)
{
    SCOPED(queue) queue = {0};
    struct error err;
    enum status status = queue_read(runs, false, &queue, &err);

    for (size_t i = 0; status == ST_OK && i < queue.count; i++) {
        const struct queue_item *item = &queue.items[i];

        if (!queue_is_idle(runs, "sweep", item)) {
            status =
                log_unless_unavailable(runs, &item->name, sweep_workspace(runs, item, &err), &err);
        }
    }
    if (status == ST_OK && clock_steady_ms(runs->clock) - runs->scanned_ms >= SCAN_EVERY_MS) {
        runs->scanned_ms = clock_steady_ms(runs->clock);
        status = scan_next_states(runs, &queue, &err);
    }
    if (status != ST_OK) {
        runs_log_failure(runs, &(struct name){0}, &err);
    }
}
