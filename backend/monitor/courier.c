#include "backend/monitor/courier.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/digest.h"
#include "base/http_client.h"

enum {
    ATTEMPT_MS = 10000,
    FAREWELL_MS = 2000,
    PAUSE_SLICE_MS = 50,
    REPLY_MAX_BYTES = 1024 * 1024,
};

struct parcel {
    STAILQ_ENTRY(parcel) link;
    char *id;
    char *event;
    struct buf body;
};

struct courier {
    struct courier_options options;
    struct http_client *client;
    pthread_t thread;
    int64_t attempt_ends_ms;
    _Atomic int64_t stop_at_ms; /* INT64_MAX until it is told to stop. */

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t changed;
    STAILQ_HEAD(, parcel) queue; /* The first is under way. */
    struct courier_tally tally;
    bool overflowing;
};

static int64_t now_ms(void)
{
    return clock_steady_ms(&system_clock);
}

static bool is_stopping(const struct courier *courier)
{
    return courier->stop_at_ms != INT64_MAX;
}

static bool is_awaited(void *self)
{
    const struct courier *courier = self;

    return now_ms() < courier->attempt_ends_ms && now_ms() < courier->stop_at_ms;
}

static void add_headers(const struct courier *courier, const struct parcel *parcel,
                        struct strings *headers)
{
    SCOPED_FREE char *timestamp = mem_printf("%" PRId64, clock_wall_ms(&system_clock) / 1000);

    http_headers_add(headers, "Content-Type", "application/json");
    http_headers_add(headers, "Tfledger-Delivery", parcel->id);
    http_headers_add(headers, "Tfledger-Event", parcel->event);
    http_headers_add(headers, "Tfledger-Timestamp", timestamp);
    if (courier->options.secret != NULL) {
        SCOPED_FREE char *message = mem_printf("%s.%s", timestamp, buf_text(&parcel->body));
        struct sha256 mac = sha256_hmac(span_of(courier->options.secret), span_of(message));
        SCOPED_FREE char *signature = mem_printf("sha256=%s", sha256_to_hex(mac).text);

        http_headers_add(headers, "Tfledger-Signature", signature);
    }
}

/* ST_UNAVAILABLE: another try may help. */
static enum status attempt(struct courier *courier, const struct parcel *parcel, struct error *err)
{
    SCOPED(strings) headers = {0};
    SCOPED(http_answer) answer = {0};
    struct http_call call = {.method = "POST",
                             .url = courier->options.url,
                             .headers = &headers,
                             .body = buf_span(&parcel->body),
                             .reply_limit = REPLY_MAX_BYTES,
                             .is_awaited = is_awaited,
                             .awaited_self = courier};

    add_headers(courier, parcel, &headers);
    courier->attempt_ends_ms = now_ms() + ATTEMPT_MS;

    /* The client's own message names the host. */
    enum status status = http_client_call(courier->client, &call, &answer, err);
    if (status != ST_OK) {
        return error_set(
            err, status, "%s",
            status == ST_UNAVAILABLE
                ? "the receiver could not be reached, or did not answer in time"
                : "the receiver's certificate is not trusted, or its reply is unusable");
    }
    if (answer.status / 100 == 2) {
        return ST_OK;
    }
    bool passing = answer.status >= 500 || answer.status == 408 || answer.status == 429;
    return error_set(err, passing ? ST_UNAVAILABLE : ST_FAILED, "the receiver answered %u",
                     answer.status);
}

static void warn(const struct courier *courier, const char *event, const char *id,
                 const char *message)
{
    json_t *fields = json_object();

    doc_set_text(fields, "webhook", courier->options.name);
    doc_set_text(fields, "delivery", id);
    doc_set_text(fields, "message", message);
    log_write(courier->options.log, LOG_LEVEL_WARNING, event, fields);
}

/* False once the courier is to stop. */
static bool pause_for(const struct courier *courier, int64_t pause_ms)
{
    for (; pause_ms > 0 && !is_stopping(courier); pause_ms -= PAUSE_SLICE_MS) {
        clock_sleep_ms(&system_clock, pause_ms < PAUSE_SLICE_MS ? pause_ms : PAUSE_SLICE_MS);
    }
    return !is_stopping(courier);
}

static bool deliver(struct courier *courier, const struct parcel *parcel)
{
    struct error err = {.message = "the server is stopping"};
    enum status status = ST_UNAVAILABLE;

    for (int tries = 1; now_ms() < courier->stop_at_ms; tries++) {
        status = attempt(courier, parcel, &err);
        if (status == ST_OK) {
            return true;
        }
        pthread_mutex_lock(&courier->mutex);
        courier->tally.failed_attempts++;
        pthread_mutex_unlock(&courier->mutex);
        if (status != ST_UNAVAILABLE || tries == COURIER_ATTEMPTS) {
            break;
        }
        if (tries == 1) {
            warn(courier, "webhook_failed", parcel->id, err.message);
        }
        if (!pause_for(courier, courier->options.first_pause_ms << (tries - 1))) {
            break;
        }
    }
    warn(courier, "webhook_dropped", parcel->id, err.message);
    return false;
}

static void *run(void *self)
{
    struct courier *courier = self;

    pthread_mutex_lock(&courier->mutex);
    while (!is_stopping(courier) || !STAILQ_EMPTY(&courier->queue)) {
        struct parcel *parcel = STAILQ_FIRST(&courier->queue);

        if (parcel == NULL) {
            courier->overflowing = false;
            pthread_cond_wait(&courier->changed, &courier->mutex);
            continue;
        }
        pthread_mutex_unlock(&courier->mutex);
        bool delivered = deliver(courier, parcel);
        pthread_mutex_lock(&courier->mutex);
        courier->tally.delivered += delivered;
        courier->tally.given_up += !delivered;
        courier->tally.queued--;
        STAILQ_REMOVE_HEAD(&courier->queue, link);
        buf_release(&parcel->body);
        free(parcel->event);
        free(parcel->id);
        free(parcel);
    }
    pthread_mutex_unlock(&courier->mutex);
    return NULL;
}

struct courier *courier_new(const struct courier_options *options)
{
    struct courier *courier = mem_alloc(sizeof(*courier));

    courier->options = *options;
    courier->client = http_client_new(&(struct http_client_options){.ca_file = options->ca_file});
    courier->stop_at_ms = INT64_MAX;
    STAILQ_INIT(&courier->queue);
    pthread_mutex_init(&courier->mutex, NULL);
    pthread_cond_init(&courier->changed, NULL);
    return mem_check(pthread_create(&courier->thread, NULL, run, courier) == 0 ? courier : NULL);
}

void courier_stop(struct courier *courier)
{
    pthread_mutex_lock(&courier->mutex);
    if (!is_stopping(courier)) {
        courier->stop_at_ms = now_ms() + FAREWELL_MS;
    }
    pthread_cond_signal(&courier->changed);
    pthread_mutex_unlock(&courier->mutex);
}

void courier_free(struct courier *courier)
{
    courier_stop(courier);
    pthread_join(courier->thread, NULL);
    pthread_cond_destroy(&courier->changed);
    pthread_mutex_destroy(&courier->mutex);
    http_client_free(courier->client);
    free(courier);
}

void courier_send(struct courier *courier, const char *id, const char *event, struct span body)
{
    bool starts_overflowing = false;

    pthread_mutex_lock(&courier->mutex);
    if (courier->tally.queued == COURIER_QUEUE_MAX) {
        starts_overflowing = !courier->overflowing;
        courier->overflowing = true;
        courier->tally.overflowed++;
    } else {
        struct parcel *parcel = mem_alloc(sizeof(*parcel));

        *parcel = (struct parcel){.id = mem_strdup(id), .event = mem_strdup(event)};
        buf_add(&parcel->body, body);
        STAILQ_INSERT_TAIL(&courier->queue, parcel, link);
        courier->tally.queued++;
        pthread_cond_signal(&courier->changed);
    }
    pthread_mutex_unlock(&courier->mutex);
    if (starts_overflowing) {
        warn(courier, "webhook_dropped", id,
             "the queue is full, and drops what comes until it has room. Check the receiver");
    }
}

struct courier_tally courier_tally(struct courier *courier)
{
    pthread_mutex_lock(&courier->mutex);
    struct courier_tally tally = courier->tally;
    pthread_mutex_unlock(&courier->mutex);
    return tally;
}
