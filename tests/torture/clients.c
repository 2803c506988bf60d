#include "tests/torture/clients.h"

#include <inttypes.h>

#include "base/doc.h"
#include "base/text.h"
#include "tests/torture/payload.h"
#include "tests/torture/run.h"

enum {
    ATTEMPTS = 3, /* As in the real clients. */
    LOCK_TRIES = 3,
};

struct job {
    struct run *run;
    struct dice *dice;
    int64_t number;
    int64_t state;
};

static int64_t pick_node(const struct job *job)
{
    /* Where the nodes share no locks, a job must unlock on the node that it locked on. */
    int64_t node = job->run->cluster.nodes_apart ? job->number % CLUSTER_NODES
                                                 : dice_between(job->dice, 0, CLUSTER_NODES - 1);

    return proxy_has_route(job->run->cluster.nodes[node].front) ? node : (node + 1) % CLUSTER_NODES;
}

static void note_answer(const struct http_answer *answer, struct event *event)
{
    if (event->kind == EVENT_READ && event->status == 200) {
        text_to_number(span_of(http_answer_header(answer, "Tfledger-Version")), INT64_MAX,
                       &event->version);
        payload_describe(buf_span(&answer->body), event);
    } else if (event->kind == EVENT_WRITE || event->kind == EVENT_ROLLBACK) {
        json_auto_t *reply = doc_parse(buf_span(&answer->body));

        event->version = doc_number(reply, "version", 0);
        event->refusal = doc_number(reply, "refusal", 0);
    }
}

/* Sends the same bytes again, to any node, after a lost reply or a 5xx. Gives the last attempt. */
static struct event request(const struct job *job, struct event asked, const char *method,
                            const char *path, struct span body)
{
    const struct cluster *cluster = &job->run->cluster;

    asked.job = job->number;
    asked.state = job->state;
    for (int attempt = 1;; attempt++) {
        SCOPED(http_answer) answer = {0};
        struct event event = asked;

        event.node = pick_node(job) + 1;
        event.start_us = event_now_us();
        event.status = cluster_call(cluster, proxy_url(cluster->nodes[event.node - 1].front),
                                    method, path, body, &answer);
        event.end_us = event_now_us();
        if (event.status != 0) {
            note_answer(&answer, &event);
        }
        recorder_add(job->run->recorder, &event);
        if (attempt == ATTEMPTS || (event.status != 0 && event.status < 500)) {
            return event;
        }
        dice_sleep(job->dice, 10, 150);
    }
}

static struct event read_state(const struct job *job)
{
    SCOPED_FREE char *path = mem_printf("/state/%" PRId64, job->state);

    return request(job, (struct event){.kind = EVENT_READ}, "GET", path, SPAN(""));
}

static int64_t send_lock(const struct job *job, enum event_kind kind)
{
    SCOPED_FREE char *path = mem_printf("/state/%" PRId64, job->state);
    SCOPED_FREE char *lock = mem_printf(
        "{\"ID\":\"job-%" PRId64 "\",\"Operation\":\"OperationTypeApply\",\"Who\":\"torture\"}",
        job->number);

    return request(job, (struct event){.kind = kind}, kind == EVENT_LOCK ? "LOCK" : "UNLOCK", path,
                   span_of(lock))
        .status;
}

static int64_t write_state(const struct job *job, int64_t serial, bool locked)
{
    struct event write = {EVENT_WRITE, job->state, job->number, .serial = serial};
    SCOPED(buf) path = {0};
    SCOPED(buf) body = {0};

    buf_printf(&path, "/state/%" PRId64, job->state);
    if (locked) {
        buf_printf(&path, "?ID=job-%" PRId64, job->number);
    }
    payload_make(&write, dice_between(job->dice, 0, 2000), &body);
    payload_describe(buf_span(&body), &write);
    return request(job, write, "POST", buf_text(&path), buf_span(&body)).status;
}

/* After a failed write a client raises its serial and goes on, without reading again. So the serial
 * soon passes that of whoever wrote meanwhile, and only the lock can stop it. */
static void read_and_write(const struct job *job, bool locked)
{
    struct event read = read_state(job);
    int64_t planned = dice_between(job->dice, 1, 4);
    int64_t failures = 0;

    if (read.status != 200 && read.status != 404) {
        return;
    }
    for (int64_t step = 1; step <= planned + failures && failures < ATTEMPTS; step++) {
        /* Some applies are slow enough for others to pass them when their lock is lost. */
        dice_sleep(job->dice, 0, dice_one_in(job->dice, 40) ? 600 : 2);
        failures += write_state(job, read.serial + step, locked) != 200;
    }
}

static void apply(const struct job *job)
{
    int64_t status = send_lock(job, EVENT_LOCK);

    /* As with -lock-timeout. */
    for (int tries = 1; status == 423 && tries < LOCK_TRIES; tries++) {
        dice_sleep(job->dice, 10, 60);
        status = send_lock(job, EVENT_LOCK);
    }
    if (status == 200) {
        read_and_write(job, true);
        send_lock(job, EVENT_UNLOCK);
    }
}

static void roll_back(const struct job *job)
{
    struct event read = read_state(job);

    if (read.version == 0) {
        return;
    }
    struct event rollback = {EVENT_ROLLBACK, .source = dice_between(job->dice, 1, read.version)};
    SCOPED_FREE char *path = mem_printf("/v1/states/%" PRId64 "/-/rollback", job->state);
    SCOPED_FREE char *body =
        mem_printf("{\"version\":%" PRId64 ",\"expect\":%" PRId64 ",\"reason\":\"%" PRId64 "\"}",
                   rollback.source, read.version, job->number);

    request(job, rollback, "POST", path, span_of(body));
}

void *client_play(void *player)
{
    struct player *client = player;

    while (!client->run->over) {
        struct job job = {client->run, &client->dice, ++client->run->jobs,
                          dice_between(&client->dice, 1, RUN_STATES)};
        int64_t choice = dice_between(job.dice, 1, 200);

        if (choice == 1) {
            read_and_write(&job, false); /* As with -lock=false. */
        } else if (choice <= 25) {
            roll_back(&job);
        } else if (choice <= 90) {
            read_state(&job);
        } else {
            apply(&job);
        }
    }
    return NULL;
}
