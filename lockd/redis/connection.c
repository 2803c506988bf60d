#include "lockd/redis/connection.h"

#include <assert.h>
#include <inttypes.h>

#include "base/text.h"

struct redis_connection {
    struct redis_address address;
    struct redis_login login;
    struct redis_stream *stream; /* NULL while not connected. */
};

void redis_batch_add(struct redis_batch *batch, const char *const *words)
{
    char *command = NULL;
    int count = 0;

    assert(batch->count < REDIS_BATCH_MAX);
    while (words[count] != NULL) {
        count++;
    }
    long long len = redisFormatCommandArgv(&command, count, (const char **)words, NULL);
    buf_add(&batch->request, (struct span){mem_check(len < 0 ? NULL : command), (size_t)len});
    redisFreeCommand(command);
    batch->count++;
}

static void drop_replies(struct redis_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        freeReplyObject(batch->replies[i]);
        batch->replies[i] = NULL;
    }
}

void redis_batch_release(struct redis_batch *batch)
{
    drop_replies(batch);
    buf_release(&batch->request);
    batch->count = 0;
}

bool redis_hello_is_primary(const redisReply *hello)
{
    return text_equals(redis_reply_text(redis_reply_member(hello, "role")), "master");
}

enum status redis_hello_check_primary(const redisReply *hello, struct error *err)
{
    enum status status = redis_reply_check(hello, err);

    if (status == ST_OK && !redis_hello_is_primary(hello)) {
        return error_set(err, ST_UNAVAILABLE, REDIS_IS_REPLICA);
    }
    return status;
}

struct redis_connection *redis_connection_new(const struct redis_address *address,
                                              const struct redis_login *login)
{
    struct redis_connection *connection = mem_alloc(sizeof(*connection));

    connection->address = *address;
    connection->login = *login;
    return connection;
}

static void disconnect(struct redis_connection *connection)
{
    redis_stream_free(connection->stream);
    connection->stream = NULL;
}

void redis_connection_free(struct redis_connection *connection)
{
    if (connection != NULL) {
        disconnect(connection);
        free(connection);
    }
}

const struct redis_address *redis_connection_address(const struct redis_connection *connection)
{
    return &connection->address;
}

static enum status exchange_batch(struct redis_connection *connection, struct redis_batch *batch,
                                  struct error *err)
{
    enum status status = redis_stream_send(connection->stream, buf_span(&batch->request), err);

    drop_replies(batch);
    for (size_t i = 0; i < batch->count && status == ST_OK; i++) {
        status = redis_stream_receive(connection->stream, &batch->replies[i], err);
    }
    return status;
}

/* `batch` ends up holding this one command, and its reply. */
static enum status run_command(struct redis_connection *connection, const char *const *words,
                               struct redis_batch *batch, struct error *err)
{
    redis_batch_release(batch);
    redis_batch_add(batch, words);
    enum status status = exchange_batch(connection, batch, err);
    return status == ST_OK ? redis_reply_check(batch->replies[0], err) : status;
}

static enum status log_in(struct redis_connection *connection, struct error *err)
{
    const struct redis_login *login = &connection->login;
    const char *password = login->password == NULL ? "" : login->password;
    SCOPED(redis_batch) batch = {0};

    if (login->user == NULL && login->password == NULL) {
        return ST_OK;
    }
    redis_batch_add(&batch, login->user == NULL ? REDIS_WORDS("AUTH", password)
                                                : REDIS_WORDS("AUTH", login->user, password));
    enum status status = exchange_batch(connection, &batch, err);
    return status == ST_OK ? redis_reply_check_login(batch.replies[0], err) : status;
}

static enum status check_mode(const redisReply *hello, bool want_sentinel, struct error *err)
{
    const char *mode = redis_reply_text(redis_reply_member(hello, "mode"));

    if (mode == NULL) {
        return redis_reply_unexpected(err);
    }
    if (text_equals(mode, "cluster")) {
        return error_set(err, ST_FAILED,
                         "it is part of a Redis Cluster, which is not supported; use a single "
                         "Redis, or one with replicas and Sentinel");
    }
    if (text_equals(mode, "sentinel") == want_sentinel) {
        return ST_OK;
    }
    return error_set(err, ST_FAILED, "%s",
                     want_sentinel
                         ? "it is not a sentinel; name the sentinels' ports, or use redis://"
                         : "it is a sentinel; write the URL as redis+sentinel://HOST:PORT/MASTER");
}

static enum status connect_and_log_in(struct redis_connection *connection, struct error *err)
{
    const struct redis_login *login = &connection->login;
    SCOPED(redis_batch) batch = {0};
    enum status status = redis_stream_open(&connection->address, login->tls, login->timeout_ms,
                                           &connection->stream, err);

    if (status == ST_OK) {
        status = log_in(connection, err);
    }
    if (status == ST_OK) {
        status = run_command(connection, REDIS_HELLO, &batch, err);
    }
    if (status == ST_OK) {
        status = check_mode(batch.replies[0], login->sentinel, err);
    }
    if (status == ST_OK && login->database != 0) {
        SCOPED_FREE char *number = mem_printf("%" PRId64, login->database);

        status = run_command(connection, REDIS_WORDS("SELECT", number), &batch, err);
    }
    return status;
}

enum status redis_connection_run(struct redis_connection *connection, struct redis_batch *batch,
                                 struct error *err)
{
    struct error ignored;

    if (connection->stream != NULL && exchange_batch(connection, batch, &ignored) == ST_OK) {
        return ST_OK;
    }
    disconnect(connection);
    enum status status = connect_and_log_in(connection, err);
    if (status == ST_OK) {
        status = exchange_batch(connection, batch, err);
    }
    if (status != ST_OK) {
        disconnect(connection);
    }
    return status;
}

enum status redis_connection_blame(const struct redis_connection *connection, enum status status,
                                   struct error *err)
{
    return error_wrap(err, status, "%s at %s", connection->login.sentinel ? "sentinel" : "Redis",
                      connection->address.text);
}
