#include "backend/ledger/access_log/access_log.h"

#include <pthread.h>

#include "backend/ledger/access_log/batch.h"
#include "backend/ledger/access_log/expiry.h"
#include "backend/ledger/access_log/pending.h"
#include "base/budget.h"
#include "base/ticker.h"

enum {
    TICK_MS = 200,
    RETRY_MS = 1000,
    /* A node that has had no row for this long withdraws its promise with its next batch. */
    QUIET_MS = 1000,
    /* Queries may cause this many batches in a row, and then one for each ACCESS_BATCH_MS. */
    EARLY_BATCHES_MAX = 30,
    EXPIRY_TICK_MS = 1000,
    EXPIRY_EVERY_MS = 60 * 60 * 1000,
    STOP_WAIT_MS = 5000,
};

/* Its times are steady ones. */
struct access_log {
    struct journals *journals;
    const struct clock *clock;
    const struct log *log;
    int64_t keep_ms;
    char process_id[RANDOM_ID_SIZE];
    struct ticker *writer;
    struct ticker *expirer;
    _Atomic bool stopping;
    _Atomic bool is_busy; /* The journal has this node's promise. */
    _Atomic int64_t pruned_to_done;
    int64_t expiry_due_ms; /* Only the expirer uses it. */

    pthread_mutex_t pending_mutex; /* Guards the next two, and is never held across other work. */
    struct pending_rows pending;
    int64_t added_ms;

    pthread_mutex_t write_mutex; /* Guards the rest. */
    char *node;
    struct access_batch batch; /* Has rows from its first attempt until it is stored. */
    bool is_new;               /* It has not looked for an earlier process of this node yet. */
    int64_t written_ms;
    int64_t failed_ms;
    int64_t early_spent_until_ms;
};

struct access_log *access_log_new(struct ledger *ledger, struct access_log_options options)
{
    if (!options.on) {
        return NULL;
    }
    struct access_log *log = mem_alloc(sizeof(*log));
    *log = (struct access_log){
        .journals = journals_no_retry(ledger_journals(ledger)),
        .clock = ledger_options_of(ledger)->clock,
        .log = ledger_options_of(ledger)->log,
        .keep_ms = options.keep_ms,
        .expiry_due_ms = INT64_MIN,
        .added_ms = INT64_MIN,
        .failed_ms = INT64_MIN,
        .early_spent_until_ms = INT64_MIN,
    };
    random_id(log->process_id);
    log->node = mem_strdup(log->process_id);
    pthread_mutex_init(&log->pending_mutex, NULL);
    pthread_mutex_init(&log->write_mutex, NULL);
    return log;
}

void access_log_add(struct access_log *log, struct access_row row)
{
    if (log == NULL) {
        return;
    }
    pthread_mutex_lock(&log->pending_mutex);
    log->added_ms = clock_steady_ms(log->clock);
    pending_rows_add(&log->pending, row, clock_wall_ms(log->clock), log->added_ms);
    if (!log->is_busy && log->writer != NULL && pending_rows_count(&log->pending) == 1) {
        ticker_wake(log->writer);
    }
    pthread_mutex_unlock(&log->pending_mutex);
}

static void report_problem(const struct access_log *log, enum log_level level, const char *what,
                           const struct error *err)
{
    if (log->log != NULL) {
        log_message(log->log, level, "access_log", "%s: %s", what, err->message);
    }
}

/* Writes the batch that failed before, or else a new one. Needs `write_mutex`. */
static enum status write_one_batch(struct access_log *log, bool *wrote, struct error *err)
{
    int64_t now_ms = clock_steady_ms(log->clock);
    bool is_busy = false;

    pthread_mutex_lock(&log->pending_mutex);
    if (log->batch.rows == NULL) {
        log->batch = (struct access_batch){.rows = pending_rows_take(&log->pending)};
        random_id(log->batch.id);
    }
    /* The first batch after a quiet time always promises another, which bounds their rate. */
    bool expects_rows = log->added_ms > now_ms - QUIET_MS ||
                        (!log->is_busy && json_array_size(log->batch.rows) > 0);
    struct batch_author author = {
        .process_id = log->process_id,
        .node = log->node,
        .stays_busy = pending_rows_count(&log->pending) > 0 || (expects_rows && !log->stopping),
        .is_new = log->is_new,
        .judges_silence = log->failed_ms < now_ms - ACCESS_SILENCE_MS,
        .pruned_to_done = log->pruned_to_done,
    };
    pthread_mutex_unlock(&log->pending_mutex);

    enum status status =
        access_batch_append(log->journals, &log->batch, &author, &is_busy, wrote, err);
    if (status != ST_OK) {
        if (author.judges_silence) {
            report_problem(log, LOG_LEVEL_WARNING, "reads and denials wait in memory", err);
        }
        log->failed_ms = clock_steady_ms(log->clock);
        return status;
    }
    json_decref(log->batch.rows);
    log->batch.rows = NULL;
    log->is_busy = is_busy;
    log->is_new = false;
    log->written_ms = *wrote ? now_ms : log->written_ms;
    return ST_OK;
}

/* Writes all the rows that were added before the call. Needs `write_mutex`. */
static enum status write_all_rows(struct access_log *log, bool *wrote, struct error *err)
{
    enum status status = log->batch.rows != NULL ? write_one_batch(log, wrote, err) : ST_OK;

    return status == ST_OK ? write_one_batch(log, wrote, err) : status;
}

/* Needs `write_mutex`. */
static bool is_write_due(struct access_log *log)
{
    int64_t now_ms = clock_steady_ms(log->clock);

    pthread_mutex_lock(&log->pending_mutex);
    bool has_rows = pending_rows_count(&log->pending) > 0;
    bool is_half_full = log->pending.bytes >= ACCESS_PENDING_MAX_BYTES / 2;
    pthread_mutex_unlock(&log->pending_mutex);

    if (log->stopping) {
        return has_rows || log->is_busy || json_array_size(log->batch.rows) > 0;
    }
    if (log->batch.rows != NULL) {
        return log->failed_ms <= now_ms - RETRY_MS;
    }
    return log->is_busy ? is_half_full || now_ms - log->written_ms >= ACCESS_BATCH_MS
                        : has_rows || log->is_new;
}

void access_log_write_if_due(struct access_log *log)
{
    struct error err;
    bool wrote = false;

    pthread_mutex_lock(&log->write_mutex);
    if (is_write_due(log) && write_all_rows(log, &wrote, &err) != ST_OK && log->stopping) {
        report_problem(log, LOG_LEVEL_ERROR, "the last reads and denials are not on record", &err);
    }
    pthread_mutex_unlock(&log->write_mutex);
}

enum status access_log_catch_up(struct access_log *log, struct error *err)
{
    if (log == NULL) {
        return ST_OK;
    }
    BUDGET_SHARED_SCOPE();
    enum status status = ST_OK;
    bool wrote = false;

    pthread_mutex_lock(&log->write_mutex);
    int64_t now_ms = clock_steady_ms(log->clock);
    int64_t spent_ms = log->early_spent_until_ms > now_ms ? log->early_spent_until_ms : now_ms;
    if (spent_ms - now_ms < (int64_t)EARLY_BATCHES_MAX * ACCESS_BATCH_MS) {
        status = write_all_rows(log, &wrote, err);
        log->early_spent_until_ms = spent_ms + (wrote ? ACCESS_BATCH_MS : 0);
    }
    pthread_mutex_unlock(&log->write_mutex);
    return status;
}

void access_log_expire_if_due(struct access_log *log)
{
    int64_t now_ms = clock_steady_ms(log->clock);
    int64_t pruned_to = 0;
    bool has_more = false;
    struct error err;

    if (now_ms < log->expiry_due_ms) {
        return;
    }
    if (access_log_expire(log->journals, log->keep_ms, &pruned_to, &has_more, &err) == ST_OK) {
        log->pruned_to_done = pruned_to;
    } else {
        report_problem(log, LOG_LEVEL_WARNING, "old reads and denials were not removed", &err);
    }
    log->expiry_due_ms = has_more ? now_ms : now_ms + EXPIRY_EVERY_MS;
}

static void tick_writer(void *log)
{
    access_log_write_if_due(log);
}

static void tick_expirer(void *log)
{
    access_log_expire_if_due(log);
}

void access_log_start(struct access_log *log, const char *node)
{
    if (log == NULL) {
        return;
    }
    pthread_mutex_lock(&log->write_mutex);
    free(log->node);
    log->node = mem_strdup(node);
    log->is_new = true;
    pthread_mutex_unlock(&log->write_mutex);

    pthread_mutex_lock(&log->pending_mutex);
    log->writer = ticker_new(TICK_MS, tick_writer, log);
    ticker_wake(log->writer);
    pthread_mutex_unlock(&log->pending_mutex);
    log->expirer = ticker_new(EXPIRY_TICK_MS, tick_expirer, log);
}

bool access_log_free(struct access_log *log)
{
    if (log == NULL) {
        return true;
    }
    log->stopping = true;
    if (log->writer == NULL) {
        access_log_write_if_due(log);
    } else {
        ticker_wake(log->writer);
        bool has_written = ticker_free_within(log->writer, STOP_WAIT_MS);

        if (!ticker_free_within(log->expirer, STOP_WAIT_MS) || !has_written) {
            return false;
        }
    }
    pending_rows_release(&log->pending);
    json_decref(log->batch.rows);
    pthread_mutex_destroy(&log->pending_mutex);
    pthread_mutex_destroy(&log->write_mutex);
    free(log->node);
    free(log);
    return true;
}
