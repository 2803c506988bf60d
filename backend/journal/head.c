#include "backend/journal/head.h"

#include <string.h>

#include "backend/journal/hint.h"
#include "backend/journal/internal.h"
#include "backend/journal/label.h"
#include "backend/journal/marker.h"
#include "base/cache.h"
#include "base/parallel.h"
#include "base/text.h"

enum {
    /* After this long, a head is looked beyond with a listing. */
    HEAD_IDLE_MS = 10 * 60 * 1000,
    /* A node this far behind skips ahead with a listing. */
    PROBES_PER_HINT = 4,
    /* A store that has ever confirmed a head this fast is on this machine or close to it. */
    NEARBY_MS = 1,
};

/* What the cache of heads holds for a journal, before the entry's header. */
struct remembered_head {
    struct sighting sighting;
    int64_t steady_ms;
};

/* A damaged head is not remembered, so that a repair shows at once. */
void journal_remember_head(struct journals *journals, const char *journal, const struct entry *head)
{
    struct remembered_head noted = {sighting_of(journals, head), clock_steady_ms(journals->clock)};
    SCOPED(buf) value = {0};

    if (head->record != NULL) {
        buf_add(&value, (struct span){(const char *)&noted, sizeof(noted)});
        buf_add(&value, buf_span(&head->header));
        cache_put(journals->shared->heads, journal, buf_span(&value));
    }
}

/* Fills `head`, which may be NULL, if one is remembered. */
static struct remembered_head recall_head(struct journals *journals, const char *journal,
                                          struct entry *head)
{
    SCOPED(buf) value = {0};
    struct remembered_head noted = {0};

    if (cache_get(journals->shared->heads, journal, &value)) {
        memcpy(&noted, value.data, sizeof(noted));
    }
    if (noted.sighting.number > 0 && head != NULL) {
        entry_decode(journal, noted.sighting.number,
                     span_slice(buf_span(&value), sizeof(noted), SIZE_MAX), head);
        entry_unlock(head, journals->shared->keys);
    }
    return noted;
}

static bool was_seen_lately(struct journals *journals, struct remembered_head noted)
{
    return noted.sighting.number > 0 &&
           clock_steady_ms(journals->clock) - noted.steady_ms < HEAD_IDLE_MS;
}

/* A system journal is read about once a second, and many stay empty for good. So for as long as a
 * head would be, its emptiness is confirmed without a listing. */
static void remember_empty(struct journals *journals, const char *journal)
{
    int64_t now_ms = clock_steady_ms(journals->clock);

    if (span_starts_with(span_of(journal), "system/")) {
        cache_put(journals->shared->empty, journal,
                  (struct span){(const char *)&now_ms, sizeof(now_ms)});
    }
}

static bool was_empty_lately(struct journals *journals, const char *journal)
{
    SCOPED(buf) value = {0};
    int64_t listed_ms = 0;

    if (!cache_get(journals->shared->empty, journal, &value)) {
        return false;
    }
    memcpy(&listed_ms, value.data, sizeof(listed_ms));
    return clock_steady_ms(journals->clock) - listed_ms < HEAD_IDLE_MS;
}

struct sighting head_last_sighting(struct journals *journals, const char *journal)
{
    return recall_head(journals, journal, NULL).sighting;
}

void journal_last_seen(struct journals *journals, const char *journal, struct entry *head)
{
    recall_head(journals, journal, head);
}

bool journal_likely_head(struct journals *journals, const char *journal, struct entry *head)
{
    SCOPED(entry) recalled = {0};

    if (!was_seen_lately(journals, recall_head(journals, journal, &recalled))) {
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

void head_search_release(struct head_search *search)
{
    entry_release(&search->remembered);
    entry_release(&search->head);
}

/* Moves the head to the last entry that a listing shows after it, if there is one. */
static enum status skip_ahead(struct head_search *search, struct error *err)
{
    int64_t last = 0;
    enum status status =
        hint_last_number(search->journals->store, search->journal, search->head.number, &last, err);

    if (status != ST_OK || last == search->head.number) {
        return status;
    }
    status = journal_probe(search->journals, search->journal, last, &search->head, err);
    if (status == ST_ABSENT && (status = journals_check_marker(search->journals, err)) == ST_OK) {
        return error_set(err, ST_DAMAGED,
                         "the store lists %s, and does not have it. If objects are being "
                         "removed or restored, try again when that is done",
                         entry_label(search->journal, last).text);
    }
    return status;
}

/* A listing costs some stores as much as the journal is long, so this comes before one. The hint
 * may name an entry that is archived or denied, which must not hide those after it. */
static enum status skip_to_likely(struct head_search *search, struct error *err)
{
    SCOPED(entry) found = {0};

    if (search->likely <= search->head.number + 1) {
        return ST_OK;
    }
    enum status status =
        journal_probe(search->journals, search->journal, search->likely, &found, err);
    if (status == ST_OK) {
        entry_move(&search->head, &found);
    }
    return status == ST_ABSENT || status == ST_FAILED ? ST_OK : status;
}

/* Moves the head on until the number after it is absent. */
static enum status probe_onwards(struct head_search *search, bool list_first, struct error *err)
{
    struct journals *journals = search->journals;
    struct entry *head = &search->head;
    enum status status = list_first ? skip_ahead(search, err) : ST_OK;

    for (int probes = 1; status == ST_OK; probes++) {
        bool is_new = head->number != 0 && head->number != search->remembered.number;

        status = is_new ? journals_check_whole(journals, err) : ST_OK;
        if (status == ST_OK) {
            status = journal_probe(journals, search->journal, head->number + 1, head, err);
        }
        if (status == ST_OK && probes % PROBES_PER_HINT == 0) {
            status = skip_ahead(search, err);
        }
    }
    if (status == ST_ABSENT) {
        status = head->number == 0 ? journals_check_marker(journals, err) : ST_OK;
    }
    return status;
}

/* The probes that confirm a remembered head. The head is read again, and not only asked for by HEAD
 * or If-None-Match: a store spends nearly as long on those, and they would not check the record. */
struct confirmation {
    struct head_search *search;
    struct entry found[2]; /* The head and the entry after it. Number 0 if absent. */
};

static void confirmation_release(struct confirmation *confirmation)
{
    entry_release(&confirmation->found[0]);
    entry_release(&confirmation->found[1]);
}

static enum status make_confirming_probe(void *self, size_t index, struct error *err)
{
    struct confirmation *confirmation = self;
    struct head_search *search = confirmation->search;
    const struct entry next = {.number = search->remembered.number + 1};

    /* In place of a head, an empty journal has the marker to show that the store is there. */
    if (index == 0 && search->remembered.number == 0) {
        return journals_check_marker(search->journals, err);
    }
    enum status status = journal_probe_again(search->journals, search->journal,
                                             index == 0 ? &search->remembered : &next,
                                             &confirmation->found[index], err);
    /* A head that is archived or denied is still there. If the whole store fails, so do the calls
     * that look beyond it. */
    if (status == ST_FAILED && index == 0) {
        entry_decode(search->journal, search->remembered.number,
                     buf_span(&search->remembered.header), &confirmation->found[0]);
        entry_unlock(&confirmation->found[0], search->journals->shared->keys);
        return ST_OK;
    }
    return status == ST_ABSENT ? ST_OK : status;
}

/* Overlapping the probes takes a thread. That is not worth it for a store that has been answering
 * faster than a thread starts. Nor is it for a nearby store while other heads are being confirmed,
 * as for a list or under load: the wait is then for a processor, which the thread would use too. */
static enum status run_probes(struct confirmation *confirmation, size_t count, struct error *err)
{
    struct journals *journals = confirmation->search->journals;
    struct journals_shared *shared = journals->shared;
    int64_t start_ms = clock_steady_ms(journals->clock);
    bool is_alone = shared->confirmations++ == 0;
    bool overlaps = shared->store_is_slow && (is_alone || !shared->store_is_nearby);
    enum status status =
        overlaps ? parallel_for(count, make_confirming_probe, confirmation, err) : ST_OK;

    for (size_t i = 0; !overlaps && status == ST_OK && i < count; i++) {
        status = make_confirming_probe(confirmation, i, err);
    }
    shared->confirmations--;
    if (status == ST_OK && count > 1) {
        int64_t took_ms = clock_steady_ms(journals->clock) - start_ms;

        shared->store_is_slow = took_ms > 0;
        if (took_ms <= NEARBY_MS) {
            shared->store_is_nearby = true;
        }
    }
    return status;
}

bool journals_store_is_far(const struct journals *journals)
{
    return journals->shared->store_is_slow && !journals->shared->store_is_nearby;
}

enum status head_find(struct head_search *search, struct error *err)
{
    struct remembered_head noted =
        recall_head(search->journals, search->journal, &search->remembered);
    bool was_empty =
        noted.sighting.number == 0 && was_empty_lately(search->journals, search->journal);
    bool lately = was_empty || was_seen_lately(search->journals, noted);
    SCOPED(confirmation) calls = {.search = search};
    enum status status = run_probes(&calls, lately ? 2 : noted.sighting.number > 0, err);

    search->sighting = noted.sighting;
    if (status != ST_OK) {
        return status;
    }
    bool has_grown = calls.found[1].number > 0;
    entry_move(&search->head, &calls.found[has_grown]);
    if (lately && !has_grown && (was_empty || search->head.number > 0)) {
        return ST_OK;
    }
    int64_t reached = search->head.number;
    status = skip_to_likely(search, err);
    if (status == ST_OK) {
        bool has_skipped_to_old_hint = search->head.number > reached && !search->likely_is_recent;

        status = probe_onwards(search, !has_grown || has_skipped_to_old_hint, err);
    }
    if (status == ST_OK && search->head.number == 0) {
        remember_empty(search->journals, search->journal);
    }
    return status;
}

static bool is_another(const struct entry *entry, struct sighting sighting)
{
    return entry->record != NULL && !sha256_equals(entry->record_hash, sighting.record);
}

enum status head_check_sighting(struct head_search *search, struct sighting sighting, bool *is_lost,
                                struct error *err)
{
    struct entry *head = &search->head;
    SCOPED(entry) earlier = {0};
    enum status status = ST_OK;

    /* It may have been committed during the search. Sightings follow commits, so a search that
     * starts only now cannot miss it. */
    if (sighting.number > head->number) {
        status = journal_probe(search->journals, search->journal, sighting.number, head, err);
        if (status == ST_OK || status == ST_ABSENT) {
            status = probe_onwards(search, status == ST_ABSENT, err);
        }
    }
    if (status != ST_OK || sighting.number == 0) {
        *is_lost = false;
        return status;
    }
    if (sighting.number >= head->number) {
        *is_lost = sighting.number > head->number || is_another(head, sighting);
        return *is_lost ? journals_check_marker(search->journals, err) : ST_OK;
    }
    if (!text_equals(field_get_text(head->record, "previous"),
                     sha256_to_hex(sighting.record).text)) {
        status = journal_read(search->journals, search->journal, sighting.number, &earlier, err);
    }
    *is_lost = is_another(&earlier, sighting);
    return status == ST_FAILED ? ST_OK : status;
}
