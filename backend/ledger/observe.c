#include "backend/ledger/observe.h"

#include <string.h>

#include "backend/ledger/integrity.h"
#include "backend/ledger/internal.h"

/* Only bytes are copied on the writer's thread. */
struct tiding {
    STAILQ_ENTRY(tiding) link;
    char *journal;
    int64_t number;
    struct buf header;
    struct buf previous_header;
};

/* The ledger's `observers_mutex` guards it. */
struct observer {
    LIST_ENTRY(observer) link;
    struct ledger *ledger;
    commit_listener *listen;
    void *self;
    pthread_t thread;
    pthread_cond_t changed;
    STAILQ_HEAD(, tiding) backlog;
    size_t pending; /* With the one being told. */
    bool stopping;
    _Atomic int64_t missed;
};

static void tell(const struct observer *observer, struct tiding *tiding)
{
    SCOPED(entry) entry = {0};
    SCOPED(entry) previous = {0};
    struct name name;

    if (journal_name_parse(tiding->journal, &name) && name.text[0] != '\0') {
        entry_decode(tiding->journal, tiding->number, buf_span(&tiding->header), &entry);
        if (tiding->number > 1) {
            entry_decode(tiding->journal, tiding->number - 1, buf_span(&tiding->previous_header),
                         &previous);
        }
        bool is_version = strcmp(tiding->journal, versions_of(&name).text) == 0;
        bool is_of_run = strcmp(tiding->journal, runs_of(&name).text) == 0;

        if (is_version || is_of_run || strcmp(tiding->journal, events_of(&name).text) == 0) {
            observer->listen(observer->self,
                             &(struct commit){&name, is_version, is_of_run, &entry, &previous});
        }
    }
    buf_release(&tiding->header);
    buf_release(&tiding->previous_header);
    free(tiding->journal);
    free(tiding);
}

static void *run(void *self)
{
    struct observer *observer = self;
    pthread_mutex_t *mutex = &observer->ledger->observers_mutex;

    pthread_mutex_lock(mutex);
    while (!observer->stopping || !STAILQ_EMPTY(&observer->backlog)) {
        struct tiding *tiding = STAILQ_FIRST(&observer->backlog);

        if (tiding == NULL) {
            pthread_cond_wait(&observer->changed, mutex);
            continue;
        }
        STAILQ_REMOVE_HEAD(&observer->backlog, link);
        pthread_mutex_unlock(mutex);
        tell(observer, tiding);
        pthread_mutex_lock(mutex);
        observer->pending--;
        pthread_cond_broadcast(&observer->changed);
    }
    pthread_mutex_unlock(mutex);
    return NULL;
}

void observers_notify(void *self, const char *journal, const struct entry *previous,
                      const struct entry *entry)
{
    struct ledger *ledger = self;
    struct observer *observer = NULL;

    pthread_mutex_lock(&ledger->observers_mutex);
    LIST_FOREACH(observer, &ledger->observers, link)
    {
        if (observer->pending >= OBSERVER_BACKLOG_MAX) {
            observer->missed++;
            continue;
        }
        struct tiding *tiding = mem_alloc(sizeof(*tiding));

        *tiding = (struct tiding){.journal = mem_printf("%s", journal), .number = entry->number};
        buf_add(&tiding->header, buf_span(&entry->header));
        buf_add(&tiding->previous_header, buf_span(&previous->header));
        STAILQ_INSERT_TAIL(&observer->backlog, tiding, link);
        observer->pending++;
        pthread_cond_broadcast(&observer->changed);
    }
    pthread_mutex_unlock(&ledger->observers_mutex);
}

struct observer *ledger_observe(struct ledger *ledger, commit_listener *listen, void *self)
{
    struct observer *observer = mem_alloc(sizeof(*observer));

    *observer = (struct observer){.ledger = ledger, .listen = listen, .self = self};
    STAILQ_INIT(&observer->backlog);
    pthread_cond_init(&observer->changed, NULL);
    if (pthread_create(&observer->thread, NULL, run, observer) != 0) {
        abort();
    }
    pthread_mutex_lock(&ledger->observers_mutex);
    LIST_INSERT_HEAD(&ledger->observers, observer, link);
    pthread_mutex_unlock(&ledger->observers_mutex);
    return observer;
}

void observer_free(struct observer *observer)
{
    if (observer == NULL) {
        return;
    }
    pthread_mutex_lock(&observer->ledger->observers_mutex);
    LIST_REMOVE(observer, link);
    observer->stopping = true;
    pthread_cond_broadcast(&observer->changed);
    pthread_mutex_unlock(&observer->ledger->observers_mutex);
    pthread_join(observer->thread, NULL);
    pthread_cond_destroy(&observer->changed);
    free(observer);
}

void observer_wait(struct observer *observer)
{
    pthread_mutex_lock(&observer->ledger->observers_mutex);
    while (observer->pending > 0) {
        pthread_cond_wait(&observer->changed, &observer->ledger->observers_mutex);
    }
    pthread_mutex_unlock(&observer->ledger->observers_mutex);
}

int64_t observer_missed(const struct observer *observer)
{
    return observer->missed;
}
