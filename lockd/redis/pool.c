#include "lockd/redis/pool.h"

#include <pthread.h>

#include "base/text.h"
#include "lockd/redis/sentinel.h"

enum {
    IDLE_MAX = 64,
    DEFAULT_TIMEOUT_MS = 5000
};

struct redis_pool {
    struct redis_url url;
    char *sentinel_password;
    SSL_CTX *tls;
    struct redis_login login;
    struct redis_sentinels *sentinels;

    pthread_mutex_t mutex; /* Guards the rest. */
    struct redis_connection *idle[IDLE_MAX];
    size_t idle_count;
};

static char *copy_unless_empty(const char *text)
{
    return span_of(text).len == 0 ? NULL : mem_strdup(text);
}

static enum status configure(struct redis_pool *pool, const struct redis_options *options,
                             struct error *err)
{
    struct redis_url *url = &pool->url;
    int64_t timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : DEFAULT_TIMEOUT_MS;

    if (url->tls) {
        enum status status = redis_tls_open(options, &pool->tls, err);

        if (status != ST_OK) {
            return status;
        }
    } else if (options->ca_file != NULL || options->cert_file != NULL ||
               options->key_file != NULL) {
        return error_set(err, ST_INVALID,
                         "a certificate file is set for Redis, but its URL is without TLS; start "
                         "the URL with rediss, or remove the setting");
    }
    if (url->password == NULL) {
        url->password = copy_unless_empty(options->password);
    }
    pool->login = (struct redis_login){.user = url->user,
                                       .password = url->password,
                                       .tls = pool->tls,
                                       .database = url->database,
                                       .timeout_ms = timeout_ms};
    if (url->master != NULL) {
        pool->sentinel_password = copy_unless_empty(options->sentinel_password);
        struct redis_login login = {.password = pool->sentinel_password,
                                    .tls = pool->tls,
                                    .timeout_ms = timeout_ms,
                                    .sentinel = true};
        pool->sentinels = redis_sentinels_new(url, &login, options->clock);
    }
    return ST_OK;
}

enum status redis_pool_open(const char *url, const struct redis_options *options,
                            struct redis_pool **pool, struct error *err)
{
    struct redis_pool *made = mem_alloc(sizeof(*made));

    pthread_mutex_init(&made->mutex, NULL);
    enum status status = redis_url_parse(url, &made->url, err);
    if (status == ST_OK) {
        status = configure(made, options, err);
    }
    if (status != ST_OK) {
        redis_pool_free(made);
        return status;
    }
    *pool = made;
    return ST_OK;
}

/* NULL if there is none. */
static struct redis_connection *take_idle(struct redis_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    struct redis_connection *connection =
        pool->idle_count == 0 ? NULL : pool->idle[--pool->idle_count];
    pthread_mutex_unlock(&pool->mutex);
    return connection;
}

static void close_idle(struct redis_pool *pool)
{
    struct redis_connection *connection = NULL;

    while ((connection = take_idle(pool)) != NULL) {
        redis_connection_free(connection);
    }
}

void redis_pool_free(struct redis_pool *pool)
{
    close_idle(pool);
    pthread_mutex_destroy(&pool->mutex);
    redis_sentinels_free(pool->sentinels);
    SSL_CTX_free(pool->tls);
    redis_url_release(&pool->url);
    free(pool->sentinel_password);
    free(pool);
}

const struct redis_url *redis_pool_url(const struct redis_pool *pool)
{
    return &pool->url;
}

struct redis_sentinels *redis_pool_sentinels(const struct redis_pool *pool)
{
    return pool->sentinels;
}

enum status redis_pool_borrow(struct redis_pool *pool, struct redis_connection **connection,
                              struct error *err)
{
    struct redis_address primary = pool->url.hosts[0];
    struct redis_connection *idle = NULL;

    if (pool->sentinels != NULL) {
        enum status status = redis_sentinels_find(pool->sentinels, &primary, err);

        if (status != ST_OK) {
            return status;
        }
    }
    while ((idle = take_idle(pool)) != NULL &&
           !text_equals(redis_connection_address(idle)->text, primary.text)) {
        redis_connection_free(idle);
    }
    *connection = idle != NULL ? idle : redis_connection_new(&primary, &pool->login);
    return ST_OK;
}

void redis_pool_return(struct redis_pool *pool, struct redis_connection *connection, bool failed)
{
    if (failed) {
        /* The host name may resolve to another server by now, which idle connections would miss. */
        close_idle(pool);
        if (pool->sentinels != NULL) {
            redis_sentinels_invalidate(pool->sentinels);
        }
    }
    pthread_mutex_lock(&pool->mutex);
    bool kept = !failed && pool->idle_count < IDLE_MAX;
    if (kept) {
        pool->idle[pool->idle_count++] = connection;
    }
    pthread_mutex_unlock(&pool->mutex);
    if (!kept) {
        redis_connection_free(connection);
    }
}
