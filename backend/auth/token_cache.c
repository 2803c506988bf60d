#include "backend/auth/token_cache.h"

#include <pthread.h>

#include "backend/journal/journal.h"
#include "base/wait_limit.h"

enum {
    LATELY_MS = 1000,
    PACE_MS = 50,
    LOOK_BACK_ENTRIES = 16,
};

/* One look at the store. It finds all that was committed before it started. */
struct look {
    int64_t number; /* From 1 up. */
    int64_t start_ms;
};

struct token_cache {
    const struct token_journal *journal;
    const struct clock *clock;
    struct journals *retrying;
    struct journals *no_retry; /* Tries once, so that each caller can keep its own deadline. */
    struct wait_limit unknown;

    pthread_mutex_t mutex;
    pthread_cond_t look_ended;
    struct token_table table; /* Only the thread that is looking changes it. */
    bool looking;
    struct look latest;
    struct look confirmed; /* The last that succeeded. */
    int64_t outdated;      /* Looks up to this number may have missed an append of ours. */
    int64_t failed;        /* The number of the last that failed. */
    enum status failure;
    struct error failure_err;
};

/* Entries that the table has yet to apply. */
struct news {
    struct entry *entries;
    size_t count;
    bool from_start;
};

static void news_release(struct news *news)
{
    for (size_t i = 0; i < news->count; i++) {
        entry_release(&news->entries[i]);
    }
    free(news->entries);
}

struct token_cache *token_cache_new(const struct token_journal *journal, struct journals *journals,
                                    const struct clock *clock)
{
    struct token_cache *cache = mem_alloc(sizeof(*cache));

    cache->journal = journal;
    cache->clock = clock;
    cache->retrying = journals;
    cache->no_retry = journals_no_retry(journals);
    pthread_mutex_init(&cache->mutex, NULL);
    pthread_cond_init(&cache->look_ended, NULL);
    return cache;
}

void token_cache_free(struct token_cache *cache)
{
    token_table_release(&cache->table);
    pthread_cond_destroy(&cache->look_ended);
    pthread_mutex_destroy(&cache->mutex);
    free(cache);
}

/* Where the newest sound entry says that reading may start. Starting late can only lose a token,
 * since its revocation comes after it. */
static enum status find_start(struct token_cache *cache, const struct entry *head, int64_t *start,
                              struct error *err)
{
    json_auto_t *record = json_incref(head->record);
    int64_t number = head->number;
    enum status status = ST_OK;

    while (status == ST_OK && record == NULL && number > 1 &&
           head->number - number < LOOK_BACK_ENTRIES) {
        SCOPED(entry) earlier = {0};

        status = journal_read(cache->no_retry, cache->journal->name, --number, &earlier, err);
        record = json_incref(earlier.record);
    }
    int64_t noted = doc_number(record, "needed_from", 1);
    *start = noted >= 1 && noted <= number ? noted : 1;
    return status;
}

static enum status read_news(struct token_cache *cache, struct news *news, struct error *err)
{
    /* A stray object with a huge number must not exhaust memory. */
    enum {
        NEWS_MAX = 1000000
    };
    const struct token_table *table = &cache->table;
    SCOPED(entry) head = {0};
    SCOPED(entry) mended = {0};
    enum status status = journal_head(cache->no_retry, cache->journal->name, &head, err);

    if (status == ST_OK && table->unreadable != 0) {
        status =
            journal_read(cache->no_retry, cache->journal->name, table->unreadable, &mended, err);
    }
    if (status != ST_OK) {
        return status;
    }
    news->from_start = mended.record != NULL || head.number < table->head.number;

    int64_t known = news->from_start ? 0 : table->head.number;
    if (head.number == known) {
        return ST_OK;
    }
    int64_t start = 1;
    status = cache->journal->forget_ms > 0 ? find_start(cache, &head, &start, err) : ST_OK;
    if (status != ST_OK) {
        return status;
    }
    if (start > known + 1) {
        news->from_start = true;
        known = start - 1;
    }
    if (head.number - known > NEWS_MAX) {
        return error_set(err, ST_DAMAGED, "%s/%s is out of sequence. Remove it",
                         cache->journal->name, entry_file(head.number).text);
    }
    news->count = (size_t)(head.number - known);
    news->entries = mem_alloc(news->count * sizeof(*news->entries));
    entry_move(&news->entries[news->count - 1], &head);
    return journal_read_many(cache->retrying, cache->journal->name, known + 1, news->count - 1,
                             news->entries, err);
}

/* Lets go of the mutex meanwhile. */
static void look(struct token_cache *cache)
{
    SCOPED(news) news = {0};
    struct error err;

    cache->looking = true;
    cache->latest = (struct look){cache->latest.number + 1, clock_steady_ms(cache->clock)};
    pthread_mutex_unlock(&cache->mutex);
    enum status status = read_news(cache, &news, &err);
    pthread_mutex_lock(&cache->mutex);

    if (status == ST_OK) {
        if (news.from_start) {
            token_table_release(&cache->table);
        }
        for (size_t i = 0; i < news.count; i++) {
            token_table_apply(&cache->table, cache->journal, &news.entries[i]);
        }
        cache->confirmed = cache->latest;
    } else {
        cache->failed = cache->latest.number;
        cache->failure = status;
        cache->failure_err = err;
    }
    cache->looking = false;
    pthread_cond_broadcast(&cache->look_ended);
}

/* Called with the mutex, and returns with it. */
static enum status confirm(struct token_cache *cache, enum freshness freshness, struct error *err)
{
    int64_t since_ms = clock_steady_ms(cache->clock) - LATELY_MS;
    int64_t too_old = freshness == FRESH_LATELY ? cache->outdated : cache->latest.number;
    int64_t failed_before = cache->failed;

    while (cache->confirmed.number <= too_old || cache->confirmed.start_ms < since_ms) {
        int64_t early_ms = cache->latest.start_ms + PACE_MS - clock_steady_ms(cache->clock);

        if (cache->failed != failed_before) {
            *err = cache->failure_err;
            return cache->failure;
        }
        if (cache->looking) {
            pthread_cond_wait(&cache->look_ended, &cache->mutex);
        } else if (freshness == FRESH_PACED && early_ms > 0) {
            pthread_mutex_unlock(&cache->mutex);
            clock_sleep_ms(cache->clock, early_ms);
            pthread_mutex_lock(&cache->mutex);
        } else {
            look(cache);
        }
    }
    return ST_OK;
}

enum status token_cache_open(struct token_cache *cache, enum freshness freshness,
                             const struct token_table **table, struct error *err)
{
    struct backoff backoff = journals_backoff(cache->retrying);
    enum status status = ST_OK;

    do {
        pthread_mutex_lock(&cache->mutex);
        status = confirm(cache, freshness, err);
        if (status == ST_OK) {
            *table = &cache->table;
            return ST_OK;
        }
        pthread_mutex_unlock(&cache->mutex);
        /* Nor must retries flood a store that is ailing. */
        freshness = freshness == FRESH_LATELY ? FRESH_LATELY : FRESH_PACED;
    } while (status == ST_UNAVAILABLE && backoff_pause(&backoff));
    return error_wrap(err, status, "read the tokens");
}

void token_cache_close(struct token_cache *cache)
{
    pthread_mutex_unlock(&cache->mutex);
}

bool token_cache_has_seen(struct token_cache *cache, struct sha256 secret_hash)
{
    pthread_mutex_lock(&cache->mutex);
    bool seen = token_table_by_hash(&cache->table, secret_hash) != NULL;
    pthread_mutex_unlock(&cache->mutex);
    return seen;
}

static enum status use(struct token_cache *cache, enum freshness freshness, struct sha256 hash,
                       struct token_user user, bool *found, struct error *err)
{
    const struct token_table *table = NULL;
    enum status status = token_cache_open(cache, freshness, &table, err);

    if (status != ST_OK) {
        return status;
    }
    const struct token *token = token_table_by_hash(table, hash);
    *found = token != NULL;
    status = *found ? user.use(user.self, table, token, err) : ST_ABSENT;
    token_cache_close(cache);
    return status;
}

enum status token_cache_use(struct token_cache *cache, struct sha256 secret_hash,
                            struct token_user user, struct error *err)
{
    bool unknown = !token_cache_has_seen(cache, secret_hash);
    bool found = false;

    if (unknown && !wait_limit_enter(&cache->unknown)) {
        return error_set(err, ST_UNAVAILABLE, "too many unknown tokens wait to be checked");
    }
    enum status status = use(cache, FRESH_LATELY, secret_hash, user, &found, err);
    /* Another node may have made it a moment ago. */
    if (status == ST_ABSENT && !found) {
        status = use(cache, FRESH_PACED, secret_hash, user, &found, err);
    }
    if (unknown) {
        wait_limit_leave(&cache->unknown);
    }
    return status;
}

static enum status append(struct token_cache *cache, const struct entry *head, json_t *fields,
                          struct entry *appended, struct error *err)
{
    enum status status =
        journal_append(cache->retrying, cache->journal->name, head, fields, NULL, appended, err);

    pthread_mutex_lock(&cache->mutex);
    cache->outdated = cache->latest.number;
    pthread_mutex_unlock(&cache->mutex);
    return status;
}

enum status token_cache_append_if(struct token_cache *cache, struct token_condition condition,
                                  json_t *fields, struct entry *appended, struct error *err)
{
    enum status status = ST_EXISTS;

    while (status == ST_EXISTS) {
        const struct token_table *table = NULL;
        SCOPED(entry) head = {0};

        status = token_cache_open(cache, FRESH_NOW, &table, err);
        if (status != ST_OK) {
            return status;
        }
        status = condition.check(condition.self, table, fields, err);
        if (cache->journal->forget_ms > 0) {
            doc_set_number(
                fields, "needed_from",
                token_table_needed_from(table, cache->journal, clock_wall_ms(cache->clock)));
        }
        if (table->head.number > 0) {
            entry_decode(cache->journal->name, table->head.number, buf_span(&table->head.header),
                         &head);
        }
        token_cache_close(cache);
        if (status == ST_OK) {
            status = append(cache, &head, fields, appended, err);
        }
    }
    return status;
}
