#include "tests/support/lock_fixture.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "lockd/file.h"
#include "tests/support/scratch.h"

int lock_fixture_set_up(void **state)
{
    struct lock_fixture *fx = mem_alloc(sizeof(*fx));

    fake_clock_init(&fx->fake);
    fx->folder = scratch_new();
    fx->options =
        (struct redis_options){.scope = "test", .timeout_ms = PATIENCE_MS, .clock = &system_clock};
    *state = fx;
    return 0;
}

int lock_fixture_tear_down(void **state)
{
    struct lock_fixture *fx = *state;

    locks_free(fx->locks);
    lock_release(&fx->holder);
    lock_list_release(&fx->list);
    findings_release(&fx->findings);
    scratch_free(fx->folder);
    for (size_t i = 0; i < fx->service_count; i++) {
        service_free(fx->services[i]);
    }
    free(fx);
    return 0;
}

static void close_locks(struct lock_fixture *fx)
{
    locks_free(fx->locks);
    fx->locks = NULL;
}

void lock_fixture_open_folder(struct lock_fixture *fx)
{
    close_locks(fx);
    assert_status(fx, locks_file_open(fx->folder, &fx->fake.clock, &fx->locks, &fx->err), ST_OK);
}

void lock_fixture_connect(struct lock_fixture *fx, const char *url_format, ...)
{
    char url[512];
    va_list args;

    va_start(args, url_format);
    vsnprintf(url, sizeof(url), url_format, args);
    va_end(args);
    close_locks(fx);
    assert_status(fx, locks_redis_open(url, &fx->options, &fx->locks, &fx->err), ST_OK);
}

struct service *lock_fixture_service(struct lock_fixture *fx, const char *kind)
{
    assert_true(fx->service_count < COUNT_OF(fx->services));
    fx->services[fx->service_count] = service_new(kind);
    return fx->services[fx->service_count++];
}

struct service *lock_fixture_redis(struct lock_fixture *fx, const char *const *args)
{
    struct service *redis = lock_fixture_service(fx, "redis");

    service_start(redis, args);
    return redis;
}

struct service *lock_fixture_sentinel(struct lock_fixture *fx, const struct service *primary,
                                      int quorum, const char *more)
{
    struct service *sentinel = lock_fixture_service(fx, "redis");
    SCOPED_FREE char *path = mem_printf("%s/redis.conf", service_dir(sentinel));
    SCOPED_FREE char *text = mem_printf("sentinel monitor main 127.0.0.1 %d %d\n%s\n",
                                        service_port(primary), quorum, more);

    assert_status(fx, file_create(path, service_dir(sentinel), span_of(text), &fx->err), ST_OK);
    return sentinel;
}

void lock_fixture_start_tls(struct lock_fixture *fx, struct service *service,
                            const struct service *owner, const char *const *args)
{
    static char ca_file[4096];
    SCOPED_FREE char *cert_file = mem_printf("%s/certs/public.crt", service_dir(owner));
    SCOPED_FREE char *key_file = mem_printf("%s/certs/private.key", service_dir(owner));
    const char *all[32] = {
        "--port",         "0",      "--tls-port",         "{port}", "--tls-cert-file",    cert_file,
        "--tls-key-file", key_file, "--tls-ca-cert-file", ca_file,  "--tls-auth-clients", "no"};
    size_t count = 0;

    snprintf(ca_file, sizeof(ca_file), "%s/certs/ca.crt", service_dir(owner));
    while (all[count] != NULL) {
        count++;
    }
    while (args != NULL && *args != NULL && count + 1 < COUNT_OF(all)) {
        all[count++] = *args++;
    }
    service_start(service, all);
    fx->options.ca_file = ca_file;
}

enum status lock_fixture_take(struct lock_fixture *fx, const char *name, const char *id)
{
    return locks_take(fx->locks, KEY(name, id), "info", 0, &fx->holder, &fx->err);
}

void assert_status(const struct lock_fixture *fx, enum status got, enum status wanted)
{
    if (got != wanted) {
        fail_msg("status %d, not %d; the last error: %s", got, wanted, fx->err.message);
    }
}

void assert_held_by(struct lock_fixture *fx, const char *name, const char *id)
{
    assert_status(fx, locks_get(fx->locks, name, &fx->holder, &fx->err),
                  id == NULL ? ST_ABSENT : ST_OK);
    if (id != NULL) {
        assert_string_equal(fx->holder.name, name);
        assert_string_equal(fx->holder.id, id);
    }
}

static void assert_failure(struct lock_fixture *fx, enum status got, enum status wanted,
                           const char *words)
{
    assert_status(fx, got, wanted);
    assert_contains(fx->err.message, words);
}

void assert_all_calls_fail(struct lock_fixture *fx, enum status wanted, const char *words)
{
    struct lock_key key = {"a", "1"};

    assert_failure(fx, locks_get(fx->locks, "a", &fx->holder, &fx->err), wanted, words);
    assert_failure(fx, locks_list(fx->locks, &fx->list, &fx->err), wanted, words);
    assert_failure(fx, lock_fixture_take(fx, "a", "1"), wanted, words);
    assert_failure(fx, locks_set_base(fx->locks, key, 1, 0, &fx->holder, &fx->err), wanted, words);
    assert_failure(fx, locks_renew(fx->locks, key, 0, &fx->err), wanted, words);
    assert_failure(fx, locks_release(fx->locks, key, LOCK_RELEASE_ALWAYS, &fx->err), wanted, words);
}

void assert_finding(struct lock_fixture *fx, const char *check, enum finding_level level,
                    const char *words)
{
    findings_release(&fx->findings);
    locks_inspect(fx->locks, &fx->findings);
    for (size_t i = 0; i < fx->findings.count; i++) {
        const struct finding *finding = &fx->findings.items[i];

        if (text_equals(finding->check, check)) {
            assert_contains(finding->message, words);
            assert_int_equal(finding->level, level);
            assert_int_equal(finding->remedy == NULL, level == FINDING_OK);
            return;
        }
    }
    fail_msg("no finding for %s", check);
}

/* NOLINTNEXTLINE(misc-no-recursion): a reply is a tree. */
static void flatten(const redisReply *reply, struct buf *out)
{
    if (reply->type == REDIS_REPLY_INTEGER) {
        buf_printf(out, "%lld ", reply->integer);
    } else if (reply->str != NULL) {
        buf_printf(out, "%s ", reply->str);
    }
    for (size_t i = 0; i < redis_reply_count(reply); i++) {
        flatten(reply->element[i], out);
    }
}

const char *redis_ask(const struct service *server, const char *password, const char *const *words)
{
    static struct buf text;
    redisContext *context = mem_check(redisConnect("127.0.0.1", service_port(server)));
    int count = 0;

    while (words[count] != NULL) {
        count++;
    }
    if (password != NULL) {
        freeReplyObject(redisCommand(context, "AUTH %s", password));
    }
    redisReply *reply = redisCommandArgv(context, count, (const char **)words, NULL);
    buf_release(&text);
    if (reply != NULL) {
        flatten(reply, &text);
    }
    freeReplyObject(reply);
    redisFree(context);
    return buf_text(&text);
}

void redis_await(const struct service *server, const char *password, const char *const *words,
                 const char *part)
{
    WAIT_UNTIL(strstr(redis_ask(server, password, words), part) != NULL);
}

void redis_add_documented_user(const struct service *server, const char *password)
{
    SCOPED_FREE char *rule = mem_printf(">%s", password);
    SCOPED(buf) page = {0};
    const char *words[32] = {0};
    struct error err;

    assert_int_equal(file_read("docs/reference/redis.md", SIZE_MAX, &page, &err), ST_OK);
    char *line = mem_check(strstr(buf_text(&page), "ACL SETUSER tfledger "));
    line[strcspn(line, "\n")] = '\0';
    for (size_t i = 0; line != NULL && i + 1 < COUNT_OF(words); i++) {
        const char *word = strsep(&line, " ");

        words[i] = text_equals(word, ">PASSWORD") ? rule : word;
    }
    assert_string_equal(redis_ask(server, NULL, words), "OK ");
}
