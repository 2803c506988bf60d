#include <pthread.h>
#include <stdatomic.h>

#include "backend/http/server.h"
#include "base/clock.h"
#include "base/http_client.h"
#include "base/text.h"
#include "tests/support/unit.h"

enum {
    FOR_GOOD_MS = 10 * 60 * 1000
};

struct fixture {
    char *url;
    atomic_bool arrived;
    atomic_bool ended;
};

static void begin(void *self, struct http_request *request)
{
    if (text_equals(request->path, "/wrong")) {
        http_reply_error(&request->reply, CAUSE_UNAUTHENTICATED, "wrong", NULL);
        request->reply.delay_ms = FOR_GOOD_MS;
        ((struct fixture *)self)->arrived = true;
    }
}

static void handle(void *self, struct http_request *request)
{
    (void)self;
    request->reply.status = 200;
}

static void end(void *self, struct http_request *request, bool delivered)
{
    (void)self;
    (void)request;
    (void)delivered;
}

static unsigned get(const struct fixture *fx, const char *path)
{
    struct http_client *client = http_client_new(&(struct http_client_options){0});
    SCOPED_FREE char *url = mem_printf("%s%s", fx->url, path);
    SCOPED(http_answer) answer = {0};
    struct error err;

    http_client_call(client, &(struct http_call){.method = "GET", .url = url}, &answer, &err);
    http_client_free(client);
    return answer.status;
}

static void *get_wrong(void *self)
{
    struct fixture *fx = self;

    get(fx, "/wrong");
    fx->ended = true;
    return NULL;
}

static void an_answer_held_back_keeps_neither_a_place_nor_the_server_up(void **state)
{
    struct http_options options = {.listen = "127.0.0.1:0",
                                   .connections_max = 1,
                                   .request_timeout_ms = FOR_GOOD_MS,
                                   .idle_timeout_ms = FOR_GOOD_MS};
    struct backoff patience = backoff_start(&system_clock, 60000);
    struct fixture fx = {0};
    struct http_app app = {.begin = begin, .handle = handle, .end = end, .self = &fx};
    struct http_server *server = NULL;
    pthread_t thread;
    struct error err;

    (void)state;
    assert_int_equal(http_server_start(&options, app, &server, &err), ST_OK);
    fx.url = mem_strdup(http_server_url(server));
    assert_int_equal(pthread_create(&thread, NULL, get_wrong, &fx), 0);
    while (!fx.arrived || get(&fx, "/right") != 200) {
        assert_true(backoff_pause(&patience));
    }
    assert_false(fx.ended);
    http_server_stop(server);
    pthread_join(thread, NULL);
    free(fx.url);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_held_back_keeps_neither_a_place_nor_the_server_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
