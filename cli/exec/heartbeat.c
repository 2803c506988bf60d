#include "cli/exec/heartbeat.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/exec/child.h"
#include "cli/output/output.h"

enum {
    /* The first heartbeats come sooner than the server asks, to learn the lock's ID. */
    FIRST_PAUSE_MS = 250,
    FIRST_INTERVAL_MS = 15000, /* Until the server has named its own. */
    SHORTEST_PAUSE_MS = 50,
    /* After an outage, the server waits only briefly before it lets the lock be taken over. */
    RETRIES_PER_INTERVAL = 15,
    /* A client that has released its lock has ended within this time. */
    EXIT_GRACE_MS = 10000,
};

struct sender {
    struct heartbeats *shared;
    struct client *client;
    const char *path;
    bool locks_once;
    int64_t interval_ms;
    int64_t missing_since_ms; /* 0 while the lock is held, or has yet to be seen. */
    bool is_failing;
};

static void report_loss(struct heartbeats *shared, const char *loss)
{
    text_copy(shared->loss, sizeof(shared->loss), loss);
    shared->is_lost = true;
}

static void note_missing_lock(struct sender *sender, const char *loss)
{
    int64_t now_ms = clock_steady_ms(&system_clock);

    if (sender->shared->lock_id[0] == '\0' || !sender->locks_once) {
        return;
    }
    if (sender->missing_since_ms == 0) {
        sender->missing_since_ms = now_ms;
    } else if (now_ms - sender->missing_since_ms >= EXIT_GRACE_MS) {
        report_loss(sender->shared, loss);
    }
}

static void send_heartbeat(struct sender *sender)
{
    json_auto_t *reply = NULL;
    struct error err;
    enum status status = client_call(sender->client, "POST", sender->path, NULL, &reply, &err);
    const char *lock_id = doc_text(reply, "lock", NULL);
    const char *loss = doc_text(reply, "lost", NULL);
    /* An expired credential is let in only while it holds the lock. */
    bool is_shut_out = status == ST_REFUSED && err.cause == CAUSE_UNAUTHENTICATED;
    bool is_failing = status != ST_OK && !is_shut_out;

    if (is_failing && !sender->is_failing) {
        output_note("warning: a heartbeat failed, and exec keeps trying. The lock is safe while "
                    "the server is down, but not if only this machine is cut off from it");
    }
    sender->is_failing = is_failing;
    sender->interval_ms = doc_number(reply, "interval_ms", sender->interval_ms);
    if (lock_id != NULL) {
        text_copy(sender->shared->lock_id, sizeof(sender->shared->lock_id), lock_id);
        sender->missing_since_ms = 0;
    } else if (loss != NULL) {
        report_loss(sender->shared, loss);
    } else if (!is_failing) {
        note_missing_lock(sender, is_shut_out ? err.message : "the lock service has forgotten it");
    }
}

static _Noreturn void send_until_lost(struct sender *sender)
{
    for (int64_t pause_ms = FIRST_PAUSE_MS; !sender->shared->is_lost; pause_ms *= 2) {
        send_heartbeat(sender);

        int64_t longest_ms = sender->interval_ms / (sender->is_failing ? RETRIES_PER_INTERVAL : 1);
        pause_ms = MAX(MIN(pause_ms, longest_ms), SHORTEST_PAUSE_MS);
        clock_sleep_ms(&system_clock, pause_ms);
    }
    _exit(0);
}

enum status heartbeats_start(struct heartbeats **heartbeats, struct client *client,
                             const struct name *name, bool locks_once, struct error *err)
{
    SCOPED_FREE char *path = client_path(name, "heartbeat");
    struct heartbeats *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t helper = shared != MAP_FAILED ? helper_fork("heartbeats") : -1;

    if (helper == 0) {
        send_until_lost(
            &(struct sender){shared, client, path, locks_once, .interval_ms = FIRST_INTERVAL_MS});
    }
    if (helper < 0) {
        return file_failure("start", "the process for heartbeats", err);
    }
    shared->helper = helper;
    *heartbeats = shared;
    return ST_OK;
}

void heartbeats_stop(struct heartbeats *heartbeats)
{
    helper_end(heartbeats->helper);
    heartbeats->helper = 0;
}

void heartbeats_free(struct heartbeats *heartbeats)
{
    if (heartbeats != NULL) {
        heartbeats_stop(heartbeats);
        munmap(heartbeats, sizeof(*heartbeats));
    }
}
