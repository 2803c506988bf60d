#include "backend/monitor/sender.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/digest.h"
#include "base/http_client.h"

enum {
    ATTEMPT_MS = 10000,
    STOP_GRACE_MS = 2000,
    REPLY_MAX_BYTES = 1024 * 1024,
};

struct delivery {
    STAILQ_ENTRY(delivery) link;
    char *id;
    char *event;
    struct buf body;
};

struct sender {
    struct sender_options options;
    struct http_client *client;
    pthread_t thread;
    struct sender_counts counts;
    _Atomic bool stopping;
    _Atomic int64_t stop_at_ms; /* INT64_MAX until it is told to stop. */

    pthread_mutex_t mutex; /* Guards the rest. */
    pthread_cond_t changed;
    STAILQ_HEAD(, delivery) queue; /* The first is under way. */
    bool overflowing;
};

static int64_t now_ms(void)
{
    return clock_steady_ms(&system_clock);
}

static bool is_awaited(void *self)
{
    const struct sender *sender = self;

    return now_ms() < sender->stop_at_ms;
}

static void add_headers(const struct sender *sender, const struct delivery *delivery,
                        struct strings *headers)
{
    SCOPED_FREE char *timestamp = mem_printf("%" PRId64, clock_wall_ms(&system_clock) / 1000);

    http_headers_add(headers, "Content-Type", "application/json");
    http_headers_add(headers, "Tfledger-Delivery", delivery->id);
    http_headers_add(headers, "Tfledger-Event", delivery->event);
    http_headers_add(headers, "Tfledger-Timestamp", timestamp);
    if (sender->options.secret != NULL) {
        SCOPED_FREE char *message = mem_printf("%s.%s", timestamp, buf_text(&delivery->body));
        struct sha256 mac = sha256_hmac(span_of(sender->options.secret), span_of(message));
        strings_printf(headers, "Tfledger-Signature: sha256=%s", sha256_to_hex(mac).text);
    }
}

/* ST_UNAVAILABLE: another try may help. */
static enum status post_once(struct sender *sender, const struct delivery *delivery,
                             struct error *err)
{
    SCOPED(strings) headers = {0};
    SCOPED(http_answer) answer = {0};
    struct http_call call = {.method = "POST",
                             .url = sender->options.url,
                             .headers = &headers,
                             .body = buf_span(&delivery->body),
                             .reply_limit = REPLY_MAX_BYTES,
                             .timeout_ms = ATTEMPT_MS,
                             .is_awaited = is_awaited,
                             .awaited_self = sender};

    add_headers(sender, delivery, &headers);

    /* The HTTP client's message names the host, which must not be logged, so it is replaced. */
    enum status status = http_client_call(sender->client, &call, &answer, err);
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
    return error_set(err, http_status_is_transient(answer.status) ? ST_UNAVAILABLE : ST_FAILED,
                     "the receiver answered %u", answer.status);
}

static void log_warning(const struct sender *sender, const char *event, const char *id,
                        const char *message)
{
    json_t *fields = json_object();

    doc_set_text(fields, "webhook", sender->options.name);
    doc_set_text(fields, "delivery", id);
    doc_set_text(fields, "message", message);
    log_write(sender->options.log, LOG_LEVEL_WARNING, event, fields);
}

static bool post_with_retries(struct sender *sender, const struct delivery *delivery)
{
    struct error err = {.message = "the server is stopping"};
    enum status status = ST_UNAVAILABLE;

    for (int tries = 1; now_ms() < sender->stop_at_ms; tries++) {
        status = post_once(sender, delivery, &err);
        if (status == ST_OK) {
            return true;
        }
        sender->counts.failed_attempts++;
        if (status != ST_UNAVAILABLE || tries == SENDER_ATTEMPTS) {
            break;
        }
        if (tries == 1) {
            log_warning(sender, "webhook_failed", delivery->id, err.message);
        }
        if (!clock_sleep_unless(&system_clock, sender->options.first_pause_ms << (tries - 1),
                                &sender->stopping)) {
            break;
        }
    }
    log_warning(sender, "webhook_dropped", delivery->id, err.message);
    return false;
}

static void *sender_thread(void *self)
{
    struct sender *sender = self;

    pthread_mutex_lock(&sender->mutex);
    while (!sender->stopping || !STAILQ_EMPTY(&sender->queue)) {
        struct delivery *delivery = STAILQ_FIRST(&sender->queue);

        if (delivery == NULL) {
            sender->overflowing = false;
            pthread_cond_wait(&sender->changed, &sender->mutex);
            continue;
        }
        pthread_mutex_unlock(&sender->mutex);
        bool delivered = post_with_retries(sender, delivery);
        pthread_mutex_lock(&sender->mutex);
        sender->counts.delivered += delivered;
        sender->counts.given_up += !delivered;
        sender->counts.queued--;
        STAILQ_REMOVE_HEAD(&sender->queue, link);
        buf_release(&delivery->body);
        free(delivery->event);
        free(delivery->id);
        free(delivery);
    }
    pthread_mutex_unlock(&sender->mutex);
    return NULL;
}

struct sender *sender_new(const struct sender_options *options)
{
    struct sender *sender = mem_alloc(sizeof(*sender));

    sender->options = *options;
    sender->client = http_client_new(&(struct http_client_options){.ca_file = options->ca_file});
    sender->stop_at_ms = INT64_MAX;
    STAILQ_INIT(&sender->queue);
    pthread_mutex_init(&sender->mutex, NULL);
    pthread_cond_init(&sender->changed, NULL);
    return mem_check(pthread_create(&sender->thread, NULL, sender_thread, sender) == 0 ? sender
                                                                                       : NULL);
}

void sender_stop(struct sender *sender)
{
    pthread_mutex_lock(&sender->mutex);
    if (!sender->stopping) {
        sender->stop_at_ms = now_ms() + STOP_GRACE_MS;
        sender->stopping = true;
    }
    pthread_cond_signal(&sender->changed);
    pthread_mutex_unlock(&sender->mutex);
}

void sender_free(struct sender *sender)
{
    sender_stop(sender);
    pthread_join(sender->thread, NULL);
    pthread_cond_destroy(&sender->changed);
    pthread_mutex_destroy(&sender->mutex);
    http_client_free(sender->client);
    free(sender);
}

void sender_send(struct sender *sender, const char *id, const char *event, struct span body)
{
    bool starts_overflowing = false;

    pthread_mutex_lock(&sender->mutex);
    if (sender->counts.queued == SENDER_QUEUE_MAX) {
        starts_overflowing = !sender->overflowing;
        sender->overflowing = true;
        sender->counts.overflowed++;
    } else {
        struct delivery *delivery = mem_alloc(sizeof(*delivery));

        *delivery = (struct delivery){.id = mem_strdup(id), .event = mem_strdup(event)};
        buf_add(&delivery->body, body);
        STAILQ_INSERT_TAIL(&sender->queue, delivery, link);
        sender->counts.queued++;
        pthread_cond_signal(&sender->changed);
    }
    pthread_mutex_unlock(&sender->mutex);
    if (starts_overflowing) {
        log_warning(
            sender, "webhook_dropped", id,
            "the queue is full, and drops what comes until it has room. Check the receiver");
    }
}

const struct sender_counts *sender_counts(const struct sender *sender)
{
    return &sender->counts;
}
