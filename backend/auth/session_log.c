#include "backend/auth/session_log.h"

#include <pthread.h>
#include <stdatomic.h>

#include "backend/auth/daily_limit.h"
#include "backend/journal/journal.h"
#include "base/cache.h"
#include "base/text.h"

enum {
    LATELY_MS = 1000,
    PACE_MS = 50,
    BATCH_ENTRIES = 100,
    CACHE_BYTES = 4 * 1024 * 1024,
};

/* One look for the journal's head. */
struct look {
    int64_t start_ms;
    enum status status;
    struct error err;
    int64_t head;
};

struct session_log {
    const struct clock *clock;
    struct journals *retrying;
    struct journals *no_retry; /* Tries once, so that each caller can keep its own deadline. */
    struct cache *records;     /* Sound ones, by number. */
    struct cache *cleared;     /* By session: the last entry that is known to leave it open. */
    _Atomic int64_t appended;
    _Atomic int64_t looks; /* How many have started. */
    pthread_mutex_t mutex; /* Held during a look. */
    struct look latest;
};

struct session_log *session_log_new(struct journals *journals, const struct clock *clock)
{
    struct session_log *log = mem_alloc(sizeof(*log));

    log->clock = clock;
    log->retrying = journals;
    log->no_retry = journals_no_retry(journals);
    log->records = cache_new(CACHE_BYTES);
    log->cleared = cache_new(CACHE_BYTES);
    log->latest.start_ms = clock_steady_ms(clock) - LATELY_MS;
    pthread_mutex_init(&log->mutex, NULL);
    return log;
}

void session_log_free(struct session_log *log)
{
    pthread_mutex_destroy(&log->mutex);
    cache_free(log->cleared);
    cache_free(log->records);
    free(log);
}

/* Paced, so that unauthenticated callers cannot flood the store. */
static void look(struct session_log *log)
{
    int64_t early_ms = log->latest.start_ms + PACE_MS - clock_steady_ms(log->clock);
    SCOPED(entry) head = {0};

    if (early_ms > 0) {
        clock_sleep_ms(log->clock, early_ms);
    }
    log->looks++;
    log->latest.start_ms = clock_steady_ms(log->clock);
    log->latest.status = journal_head(log->no_retry, SESSIONS_JOURNAL, &head, &log->latest.err);
    log->latest.head = head.number;
}

/* A recent look will do if it got as far as `wanted`. Callers that wait together share the next. */
static enum status find_head(struct session_log *log, int64_t wanted, int64_t *head,
                             struct error *err)
{
    struct backoff backoff = journals_backoff(log->retrying);
    const struct look *latest = &log->latest;
    enum status status = ST_OK;

    do {
        int64_t looks_before = log->looks;

        pthread_mutex_lock(&log->mutex);
        bool will_do = latest->status == ST_OK && latest->head >= wanted &&
                       latest->head >= log->appended &&
                       clock_steady_ms(log->clock) - latest->start_ms < LATELY_MS;
        if (!will_do && log->looks == looks_before) {
            look(log);
        }
        status = latest->status;
        *head = latest->head;
        if (status != ST_OK) {
            *err = latest->err;
        }
        pthread_mutex_unlock(&log->mutex);
    } while (status == ST_UNAVAILABLE && backoff_pause(&backoff));
    return status == ST_OK ? ST_OK : error_wrap(err, status, "read the sessions");
}

json_t *session_log_recall(struct session_log *log, int64_t number)
{
    SCOPED(buf) text = {0};

    return cache_get(log->records, entry_file(number).text, &text) ? doc_parse(buf_span(&text))
                                                                   : NULL;
}

/* Gives that record, and remembers it along with a batch of those that follow, up to `last`. */
static enum status read_batch(struct session_log *log, int64_t number, int64_t last,
                              json_t **record, struct error *err)
{
    size_t count = last - number < BATCH_ENTRIES ? (size_t)(last - number + 1) : BATCH_ENTRIES;
    SCOPED_FREE struct entry *entries = mem_alloc(count * sizeof(*entries));
    enum status status =
        journal_read_many(log->retrying, SESSIONS_JOURNAL, number, count, entries, err);

    *record = status == ST_OK ? json_incref(entries[0].record) : NULL;
    for (size_t i = 0; i < count; i++) {
        SCOPED(buf) text = {0};

        if (status == ST_OK && entries[i].record != NULL) {
            doc_dump(entries[i].record, &text);
            cache_put(log->records, entry_file(entries[i].number).text, buf_span(&text));
        }
        entry_release(&entries[i]);
    }
    if (status != ST_OK) {
        return error_wrap(err, status, "read the sessions");
    }
    return *record == NULL ? ST_ABSENT : ST_OK;
}

static enum status fetch(struct session_log *log, int64_t number, int64_t last, json_t **record,
                         struct error *err)
{
    *record = session_log_recall(log, number);
    return *record != NULL ? ST_OK : read_batch(log, number, last, record, err);
}

/* As fetch, but along with those before it. */
static enum status fetch_backwards(struct session_log *log, int64_t number, int64_t count,
                                   json_t **record, struct error *err)
{
    json_auto_t *known = session_log_recall(log, number);

    if (known == NULL && count > 1) {
        json_auto_t *first = NULL;
        enum status status =
            read_batch(log, number > count ? number - count + 1 : 1, number, &first, err);

        if (status != ST_OK && status != ST_ABSENT) {
            return status;
        }
    }
    return fetch(log, number, number, record, err);
}

/* Each sign-in says how many its person has made that day, so the search ends at their last one. It
 * also ends at damage, which must keep nobody out. */
static enum status count_sign_ins(struct session_log *log, int64_t head, const json_t *fields,
                                  int64_t *count, struct error *err)
{
    int64_t today = daily_limit_day(clock_wall_ms(log->clock));

    *count = 0;
    for (int64_t number = head; number > 0 && *count == 0; number--) {
        int64_t batch = head - number < BATCH_ENTRIES ? head - number : BATCH_ENTRIES;
        json_auto_t *record = NULL;
        enum status status = fetch_backwards(log, number, batch, &record, err);

        if (status != ST_OK || daily_limit_day_of_record(record) != today) {
            return status == ST_ABSENT ? ST_OK : status;
        }
        if (kind_of(record) == KIND_SIGN_IN && daily_limit_is_shared(record, fields)) {
            *count = doc_number(record, "of_day", 1);
        }
    }
    return ST_OK;
}

static enum status count_against_daily_limit(struct session_log *log, int64_t head, json_t *fields,
                                             struct error *err)
{
    int64_t count = 0;
    enum status status = count_sign_ins(log, head, fields, &count, err);

    if (status == ST_OK && count >= SIGN_INS_PER_DAY_MAX) {
        return error_refuse(
            err, CAUSE_TOO_MANY_SIGN_INS,
            "you have signed in %d times today, which is the limit. Try again after "
            "midnight UTC. A script needs no session: it can send its token with each request",
            SIGN_INS_PER_DAY_MAX);
    }
    doc_set_number(fields, "of_day", count + 1);
    return status;
}

enum status session_log_append(struct session_log *log, json_t *fields, int64_t *number,
                               struct error *err)
{
    SCOPED(entry) appended = {0};
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        SCOPED(entry) head = {0};

        status = journal_head(log->retrying, SESSIONS_JOURNAL, &head, err);
        if (status == ST_OK && kind_of(fields) == KIND_SIGN_IN) {
            status = count_against_daily_limit(log, head.number, fields, err);
        }
        if (status == ST_OK) {
            status = journal_append(log->retrying, SESSIONS_JOURNAL, &head, fields, NULL, &appended,
                                    err);
        }
    }
    if (status != ST_OK) {
        return status == ST_REFUSED ? status : error_wrap(err, status, "record the session");
    }
    int64_t known = log->appended;
    while (known < appended.number &&
           !atomic_compare_exchange_weak(&log->appended, &known, appended.number)) {
    }
    *number = appended.number;
    return ST_OK;
}

enum status session_log_read(struct session_log *log, int64_t number, json_t **record,
                             struct error *err)
{
    int64_t head = 0;
    enum status status = find_head(log, number, &head, err);

    if (status != ST_OK) {
        return status;
    }
    return number < 1 || number > head ? ST_ABSENT : fetch(log, number, number, record, err);
}

enum status session_log_check_open(struct session_log *log, int64_t number, struct error *err)
{
    SCOPED(buf) noted = {0};
    int64_t cleared = number;
    int64_t head = 0;
    enum status status = find_head(log, number, &head, err);

    if (cache_get(log->cleared, entry_file(number).text, &noted)) {
        cleared = entry_number_of_file(buf_text(&noted));
    }
    while (status == ST_OK && cleared < head) {
        json_auto_t *record = NULL;

        status = fetch(log, cleared + 1, head, &record, err);
        if (kind_of(record) == KIND_SIGN_OUT && doc_number(record, "session", 0) == number) {
            status = ST_ABSENT;
        }
        cleared += status == ST_OK;
    }
    cache_put(log->cleared, entry_file(number).text, span_of(entry_file(cleared).text));
    return status;
}
