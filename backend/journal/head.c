/* Finding a journal's newest entry, and remembering it. */
#include <string.h>

#include "backend/journal/hint.h"
#include "backend/journal/internal.h"
#include "backend/journal/marker.h"
#include "base/cache.h"

enum {
    /* After this long, a head is read again and looked beyond with a listing. */
    HEAD_IDLE_MS = 10 * 60 * 1000,
    /* A node this far behind skips ahead with a listing. */
    PROBES_PER_HINT = 4,
};

/* What the cache of heads holds for a journal, before the entry's header. */
struct sighting {
    int64_t number;
    int64_t steady_ms;
};

/* A damaged head is not remembered, so that a repair shows at once. */
void journal_remember_head(struct journals *journals, const char *journal, const struct entry *head)
{
    struct sighting sighting = {head->number, clock_steady_ms(journals->clock)};
    SCOPED(buf) value = {0};

    if (head->record != NULL) {
        buf_add(&value, (struct span){(const char *)&sighting, sizeof(sighting)});
        buf_add(&value, buf_span(&head->header));
        cache_put(journals->shared->heads, journal, buf_span(&value));
    }
}

/* Fills `head` if one is remembered, and returns whether it was seen lately. */
static bool recall_head(struct journals *journals, const char *journal, struct entry *head)
{
    SCOPED(buf) value = {0};
    struct sighting sighting;

    if (!cache_get(journals->shared->heads, journal, &value)) {
        return false;
    }
    memcpy(&sighting, value.data, sizeof(sighting));
    entry_decode(journal, sighting.number, span_slice(buf_span(&value), sizeof(sighting), SIZE_MAX),
                 head);
    entry_unlock(head, journals->shared->keys);
    return clock_steady_ms(journals->clock) - sighting.steady_ms < HEAD_IDLE_MS;
}

void journal_last_seen(struct journals *journals, const char *journal, struct entry *head)
{
    recall_head(journals, journal, head);
}

bool journal_likely_head(struct journals *journals, const char *journal, struct entry *head)
{
    SCOPED(entry) recalled = {0};

    if (!recall_head(journals, journal, &recalled)) {
        return false;
    }
    entry_move(head, &recalled);
    return true;
}

enum status journals_check_whole(struct journals *journals, struct error *err)
{
    int64_t now_ms = clock_steady_ms(journals->clock);

    if (now_ms < journals->shared->whole_until_ms) {
        return ST_OK;
    }
    enum status status = marker_check_whole(journals->store, err);
    if (status == ST_OK) {
        journals->shared->whole_until_ms = now_ms + MARKER_TRUSTED_MS;
    }
    return status;
}

/* Moves `head` to the last entry that a listing shows, or reads it again. */
static enum status skip_ahead(struct journals *journals, const char *journal, struct entry *head,
                              struct error *err)
{
    int64_t last = 0;
    enum status status = hint_last_number(journals->store, journal, head->number, &last, err);

    if (status != ST_OK || last == 0) {
        return status;
    }
    status = journal_probe(journals, journal, last, head, err);
    if (status == ST_ABSENT && (status = journals_check_marker(journals, err)) == ST_OK) {
        return error_set(err, ST_DAMAGED,
                         "%s/%s was seen, and is now gone from the store. Put it back; or, if the "
                         "store was restored on purpose, restart this node",
                         journal, entry_file(last).text);
    }
    return status;
}

enum status journal_head(struct journals *journals, const char *journal, struct entry *head,
                         struct error *err)
{
    SCOPED(entry) newest = {0};
    bool seen_lately = recall_head(journals, journal, &newest);
    int64_t known = newest.number;
    enum status status = seen_lately ? ST_OK : skip_ahead(journals, journal, &newest, err);

    for (int probes = 1; status == ST_OK; probes++) {
        status = newest.number != known ? journals_check_whole(journals, err) : ST_OK;
        if (status == ST_OK) {
            status = journal_probe(journals, journal, newest.number + 1, &newest, err);
        }
        if (status == ST_OK && probes % PROBES_PER_HINT == 0) {
            status = skip_ahead(journals, journal, &newest, err);
        }
    }
    if (status == ST_ABSENT) {
        status = newest.number == 0 ? journals_check_marker(journals, err) : ST_OK;
    }
    if (status == ST_OK) {
        journal_remember_head(journals, journal, &newest);
        entry_move(head, &newest);
    }
    return status;
}
