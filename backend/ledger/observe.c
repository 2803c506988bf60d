#include "backend/ledger/observe.h"

#include <string.h>

#include "backend/journal/rewinds.h"
#include "backend/ledger/guard/safeguards.h"
#include "backend/ledger/integrity.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/records/version.h"
#include "base/text.h"

/* A commit that waits to be told. Only bytes are copied on the writer's thread. */
struct queued_commit {
    STAILQ_ENTRY(queued_commit) link;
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
    STAILQ_HEAD(, queued_commit) backlog;
    size_t pending; /* With the one being told. */
    bool stopping;
    _Atomic int64_t missed;
};

static void deliver_commit(const struct observer *observer, struct queued_commit *queued)
{
    SCOPED(entry) entry = {0};
    SCOPED(entry) previous = {0};
    struct name name = {0};
    bool is_of_store = strcmp(queued->journal, REWINDS_JOURNAL) == 0;

    entry_decode(queued->journal, queued->number, buf_span(&queued->header), &entry);
    if (queued->number > 1) {
        entry_decode(queued->journal, queued->number - 1, buf_span(&queued->previous_header),
                     &previous);
    }
    journal_name_parse(
        is_of_store ? rewind_record_decode(entry.record).of_journal : queued->journal, &name);

    bool is_of_safeguards = strcmp(queued->journal, SAFEGUARDS_JOURNAL) == 0;
    if (is_of_safeguards) {
        text_copy(name.text, sizeof(name.text), safeguard_decode(entry.record).pattern);
    }
    bool is_version = strcmp(queued->journal, versions_of(&name).text) == 0;
    bool is_of_run = strcmp(queued->journal, runs_of(&name).text) == 0;
    if (is_of_store || (is_of_safeguards && name.text[0] != '\0') || is_version || is_of_run ||
        strcmp(queued->journal, events_of(&name).text) == 0) {
        observer->listen(observer->self, &(struct commit){&name, is_version, is_of_run, &entry,
                                                          &previous, is_of_safeguards});
    }
    buf_release(&queued->header);
    buf_release(&queued->previous_header);
    free(queued->journal);
    free(queued);
}

static void *run_observer(void *self)
{
    struct observer *observer = self;
    pthread_mutex_t *mutex = &observer->ledger->observers_mutex;

    pthread_mutex_lock(mutex);
    while (!observer->stopping || !STAILQ_EMPTY(&observer->backlog)) {
        struct queued_commit *queued = STAILQ_FIRST(&observer->backlog);

        if (queued == NULL) {
            pthread_cond_wait(&observer->changed, mutex);
            continue;
        }
        STAILQ_REMOVE_HEAD(&observer->backlog, link);
        pthread_mutex_unlock(mutex);
        deliver_commit(observer, queued);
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
    struct version version = version_of(entry);

    /* The history that a rename copies is no news, but for the version that opens the new name. */
    if (entry_fields_decode(entry->record).copy_of != NULL &&
        (version.kind != KIND_RENAME || version.intent.json != NULL)) {
        return;
    }
    pthread_mutex_lock(&ledger->observers_mutex);
    LIST_FOREACH(observer, &ledger->observers, link)
    {
        if (observer->pending >= OBSERVER_BACKLOG_MAX) {
            observer->missed++;
            continue;
        }
        struct queued_commit *queued = mem_alloc(sizeof(*queued));

        *queued =
            (struct queued_commit){.journal = mem_printf("%s", journal), .number = entry->number};
        buf_add(&queued->header, buf_span(&entry->header));
        buf_add(&queued->previous_header, buf_span(&previous->header));
        STAILQ_INSERT_TAIL(&observer->backlog, queued, link);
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
    if (pthread_create(&observer->thread, NULL, run_observer, observer) != 0) {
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
