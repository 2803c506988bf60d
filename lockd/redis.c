#include "lockd/redis.h"

#include <inttypes.h>
#include <openssl/sha.h>
#include <string.h>

#include "base/text.h"
#include "lockd/driver.h"
#include "lockd/redis/inspect.h"
#include "lockd/redis/script.h"

struct redis {
    struct redis_pool *pool;
    const struct clock *clock;
    char *key;
    char script_sha1[2 * SHA_DIGEST_LENGTH + 1];
};

/* The script's arguments. Those left out are empty. */
struct step {
    const char *verb;
    struct lock_key key;
    int64_t ttl_ms;
    const char *extra;
};

static const char *or_empty(const char *text)
{
    return text == NULL ? "" : text;
}

/* The role is asked for after the script, in the same round trip: a primary can be demoted at any
 * time, and a replica may be set to accept writes. */
static enum status send_step(const struct redis *redis, struct redis_connection *connection,
                             const struct step *step, bool with_source, struct redis_batch *batch,
                             struct error *err)
{
    SCOPED_FREE char *ttl_ms = mem_printf("%" PRId64, step->ttl_ms);

    redis_batch_release(batch);
    redis_batch_add(batch, REDIS_WORDS(with_source ? "EVAL" : "EVALSHA",
                                       with_source ? redis_script : redis->script_sha1, "1",
                                       redis->key, step->verb, or_empty(step->key.name),
                                       or_empty(step->key.id), ttl_ms, or_empty(step->extra)));
    redis_batch_add(batch, REDIS_HELLO);
    enum status status = redis_connection_run(connection, batch, err);
    return status == ST_OK ? redis_hello_check_primary(batch->replies[1], err) : status;
}

static bool read_lock(const redisReply *row, int64_t now_ms, struct lock *lock)
{
    const redisReply *base = redis_reply_item(row, REDIS_LOCK_BASE);
    int64_t renewed_ms = 0;

    lock->name = mem_strdup(redis_reply_text(redis_reply_item(row, REDIS_LOCK_NAME)));
    lock->id = mem_strdup(redis_reply_text(redis_reply_item(row, REDIS_LOCK_ID)));
    lock->info = mem_strdup(redis_reply_text(redis_reply_item(row, REDIS_LOCK_INFO)));
    lock->base = LOCK_NO_BASE;
    if (lock->name == NULL || lock->id == NULL || lock->info == NULL ||
        !(text_equals(redis_reply_text(base), "") || redis_reply_number(base, &lock->base)) ||
        !redis_reply_number(redis_reply_item(row, REDIS_LOCK_TAKEN_MS), &lock->taken_ms) ||
        !redis_reply_number(redis_reply_item(row, REDIS_LOCK_RENEWED_MS), &renewed_ms)) {
        return false;
    }
    lock_set_ages(lock, renewed_ms, now_ms);
    return true;
}

static enum status explain_damage(const struct redis *redis, const char *name, struct error *err)
{
    SCOPED(buf) command = {0};
    SCOPED(buf) shown = {0};

    buf_add_text(&command, "HDEL ");
    text_add_shell_word(&command, redis->key);
    buf_add_char(&command, ' ');
    text_add_shell_word(&command, name);
    text_add_printable(&shown, buf_span(&command));
    return error_set(err, ST_FAILED,
                     "a lock is damaged; make sure that no run is using its state, then release it "
                     "with redis-cli: %s",
                     buf_text(&shown));
}

static enum status read_answer(const struct redis *redis, const redisReply *answer,
                               struct lock_list *found, struct error *err)
{
    const char *outcome = redis_reply_text(redis_reply_item(answer, 0));
    const redisReply *second = redis_reply_item(answer, 1);
    enum status status = redis_reply_check(answer, err);
    int64_t now_ms = 0;

    if (status != ST_OK) {
        return status;
    }
    if (text_equals(outcome, "damaged")) {
        return explain_damage(redis, or_empty(redis_reply_text(second)), err);
    }
    if (!redis_reply_number(second, &now_ms)) {
        return redis_reply_unexpected(err);
    }
    for (size_t i = 2; i < redis_reply_count(answer); i++) {
        SCOPED(lock) lock = {0};

        if (!read_lock(redis_reply_item(answer, i), now_ms, &lock)) {
            return redis_reply_unexpected(err);
        }
        lock_list_add(found, &lock);
    }
    return text_equals(outcome, "ok")       ? ST_OK
           : text_equals(outcome, "absent") ? ST_ABSENT
           : text_equals(outcome, "locked") ? ST_LOCKED
                                            : redis_reply_unexpected(err);
}

static enum status run(const struct redis *redis, const struct step *step, struct lock_list *found,
                       struct error *err)
{
    struct redis_connection *connection = NULL;
    SCOPED(redis_batch) batch = {0};
    enum status status = redis_pool_borrow(redis->pool, &connection, err);

    if (status != ST_OK) {
        return status;
    }
    status = send_step(redis, connection, step, false, &batch, err);
    if (status == ST_OK && redis_reply_is_error(batch.replies[0], "NOSCRIPT")) {
        status = send_step(redis, connection, step, true, &batch, err);
    }
    if (status == ST_OK) {
        status = read_answer(redis, batch.replies[0], found, err);
    }
    bool failed = status == ST_UNAVAILABLE || status == ST_FAILED;
    if (failed) {
        redis_connection_blame(connection, status, err);
    } else if (status != ST_OK) {
        lock_refusal(status, or_empty(step->key.name), err);
    }
    redis_pool_return(redis->pool, connection, failed);
    return status;
}

/* `holder` is NULL for a step that reports none. */
static enum status run_on_one(const struct redis *redis, const struct step *step,
                              struct lock *holder, struct error *err)
{
    SCOPED(lock_list) found = {0};
    enum status status = run(redis, step, &found, err);

    if (holder == NULL || (status != ST_OK && status != ST_LOCKED)) {
        return status;
    }
    if (found.count != 1) {
        status = redis_reply_unexpected(err);
        return error_wrap(err, status, "Redis");
    }
    lock_move(holder, &found.items[0]);
    return status;
}

static enum status redis_take(void *self, struct lock_key key, const char *info, int64_t ttl_ms,
                              struct lock *holder, struct error *err)
{
    return run_on_one(self, &(struct step){"take", key, ttl_ms, info}, holder, err);
}

static enum status redis_set_base(void *self, struct lock_key key, int64_t base, int64_t ttl_ms,
                                  struct lock *holder, struct error *err)
{
    SCOPED_FREE char *digits = mem_printf("%" PRId64, base);

    return run_on_one(self, &(struct step){"set_base", key, ttl_ms, digits}, holder, err);
}

static enum status redis_renew(void *self, struct lock_key key, int64_t ttl_ms, struct error *err)
{
    return run_on_one(self, &(struct step){"renew", key, ttl_ms, NULL}, NULL, err);
}

static enum status redis_release(void *self, struct lock_key key, enum lock_release when,
                                 struct error *err)
{
    const char *condition = when == LOCK_RELEASE_WITHOUT_BASE ? "without_base" : NULL;

    return run_on_one(self, &(struct step){"release", key, 0, condition}, NULL, err);
}

static enum status redis_get(void *self, const char *name, struct lock *holder, struct error *err)
{
    return run_on_one(self, &(struct step){.verb = "get", .key.name = name}, holder, err);
}

static enum status redis_list(void *self, struct lock_list *list, struct error *err)
{
    SCOPED(lock_list) found = {0};
    enum status status = run(self, &(struct step){.verb = "list"}, &found, err);

    if (status == ST_OK) {
        lock_list_move_sorted(list, &found);
    }
    return status;
}

static enum status redis_ping(void *self, struct error *err)
{
    return run_on_one(self, &(struct step){.verb = "ping"}, NULL, err);
}

static void redis_check_up(void *self, struct findings *findings)
{
    const struct redis *redis = self;
    SCOPED(lock_list) list = {0};
    struct error err;

    if (!redis_inspect(redis->pool, redis->clock, findings)) {
        return;
    }
    if (redis_ping(self, &err) == ST_OK && redis_list(self, &list, &err) == ST_OK) {
        findings_add(findings, FINDING_OK, "redis.locks", NULL, "locks can be written and listed");
    } else {
        findings_add(findings, FINDING_FAILURE, "redis.locks",
                     "docs/redis.md lists the commands and settings that locks need.", "%s",
                     err.message);
    }
}

static void redis_free(void *self)
{
    struct redis *redis = self;

    redis_pool_free(redis->pool);
    free(redis->key);
    free(redis);
}

static const struct locks_driver driver = {
    .take = redis_take,
    .set_base = redis_set_base,
    .renew = redis_renew,
    .release = redis_release,
    .get = redis_get,
    .list = redis_list,
    .ping = redis_ping,
    .inspect = redis_check_up,
    .free = redis_free,
};

enum status locks_redis_open(const char *url, const struct redis_options *options,
                             struct locks **locks, struct error *err)
{
    unsigned char sha1[SHA_DIGEST_LENGTH];
    struct redis_pool *pool = NULL;
    SCOPED(buf) location = {0};
    enum status status = redis_pool_open(url, options, &pool, err);

    if (status != ST_OK) {
        return status;
    }
    struct redis *redis = mem_alloc(sizeof(*redis));
    redis->pool = pool;
    redis->clock = options->clock;
    redis->key = mem_printf("tfledger:%s:locks", or_empty(options->scope));
    SHA1((const unsigned char *)redis_script, strlen(redis_script), sha1);
    text_from_bytes_hex(redis->script_sha1, sha1, sizeof(sha1));
    redis_url_describe(redis_pool_url(pool), &location);
    *locks = locks_new(&driver, redis, buf_text(&location));
    return ST_OK;
}
