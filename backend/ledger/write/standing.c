#include "backend/ledger/write/standing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/internal.h"
#include "base/text.h"

CODEC_DEFINE(decision, DECISION_FIELDS)

enum {
    /* The events have the rest. */
    REPEATS_SHOWN = 10
};

void standings_release(struct standings *standings)
{
    for (size_t i = 0; i < standings->count; i++) {
        json_decref(standings->items[i].decision);
        json_decref(standings->items[i].repeats);
    }
    free(standings->items);
}

static int compare_standing(const void *id, const void *standing)
{
    int64_t a = *(const int64_t *)id;
    int64_t b = ((const struct standing *)standing)->id;

    return (a > b) - (a < b);
}

static struct standing *search_standings(const struct standings *standings, int64_t id)
{
    return standings->count == 0 ? NULL
                                 : bsearch(&id, standings->items, standings->count,
                                           sizeof(*standings->items), compare_standing);
}

const struct standing *standings_find(const struct standings *standings, int64_t id)
{
    return search_standings(standings, id);
}

static struct standing *find_or_add(struct standings *standings, int64_t id)
{
    struct standing *found = search_standings(standings, id);
    size_t place = standings->count;

    if (found != NULL) {
        return found;
    }
    standings->items = mem_grow(standings->items, standings->count, sizeof(*standings->items));
    while (place > 0 && standings->items[place - 1].id > id) {
        place--;
    }
    memmove(&standings->items[place + 1], &standings->items[place],
            (standings->count++ - place) * sizeof(*standings->items));
    standings->items[place] = (struct standing){.id = id, .dismissed_at_head = NUMBER_NONE};
    return &standings->items[place];
}

/* `named` is the refusal that the decision was asked for. */
static void set_decision(struct standing *standing, const char *how, struct authorship by,
                         int64_t version, int64_t named)
{
    json_decref(standing->decision);
    standing->decision =
        decision_encode(&(struct decision){.how = how,
                                           .time = by.time,
                                           .actor = by.actor,
                                           .actor_name = by.actor_name,
                                           .reason = by.reason,
                                           .version = version,
                                           .with_refusal = named != standing->id ? named : 0});
}

/* Bytes that are refused again wait again, whatever was decided before. */
static void note_refusal(struct standing *standing, const struct entry *entry)
{
    struct event event = event_of(entry);

    json_decref(standing->decision);
    *standing = (struct standing){
        .id = standing->id,
        .repeats = standing->repeats,
        .event = entry->number,
        .head = MAX(event.head, 0),
        .serial = event.content.serial,
        .size = event.content.size,
        .may_be_retried = entry->damage == NULL && retry_can_succeed(&event),
        .is_of_earlier_release = entry->damage == NULL && event.carried.json == NULL,
        .dismissed_at_head = NUMBER_NONE,
    };
}

static void note_repeat(struct standing *standing, const struct entry *entry)
{
    static const char *const members[] = {"time", "actor", "actor_name", "address",
                                          "lock", "error", "context"};
    json_t *repeat = json_object();

    for (size_t i = 0; i < COUNT_OF(members); i++) {
        doc_copy_member(repeat, entry->record, members[i]);
    }
    standing->repeats = standing->repeats != NULL ? standing->repeats : json_array();
    json_array_insert_new(standing->repeats, 0, repeat);
    json_array_remove(standing->repeats, REPEATS_SHOWN);
    note_refusal(standing, entry);
}

static void note_dismissal(struct standings *standings, const struct event *event)
{
    for (size_t i = 0; i < standings->count; i++) {
        struct standing *standing = &standings->items[i];

        if (ranges_contain(event->decides, standing->id)) {
            set_decision(standing, kind_table[KIND_DISMISS].name, event->by, 0, event->refusal);
            standing->dismissed_at_head = event->head;
        }
    }
}

/* Moves the newest event that has a complete waiting set into `complete`. */
static enum status read_standing_events(struct version_reader *versions, struct range ids,
                                        struct range numbers, struct standings *standings,
                                        struct entry *complete, struct error *err)
{
    SCOPED(journal_iterator) events =
        journal_forwards(versions->ledger->journals, events_of(versions->name).text, numbers.first,
                         numbers.last, err);
    int damaged_in_a_row = 0;

    for (struct entry *entry;
         damaged_in_a_row < DAMAGED_RUN_MAX && (entry = journal_next(&events)) != NULL;) {
        struct event event = event_of(entry);
        int64_t id = entry->damage != NULL ? entry->number : refusal_id(entry);
        bool is_wanted = ids.first <= id && id <= ids.last;

        damaged_in_a_row = entry->damage != NULL ? damaged_in_a_row + 1 : 0;
        if (is_wanted && id == entry->number) {
            note_refusal(find_or_add(standings, id), entry);
        } else if (is_wanted && id < entry->number) {
            note_repeat(find_or_add(standings, id), entry);
        } else if (event.kind == KIND_DISMISS) {
            note_dismissal(standings, &event);
        }
        if (event.carried.json != NULL && event.carried.after == 0 &&
            event.carried.checked_to <= versions->head->number) {
            entry_move(complete, entry);
        }
    }
    return events.status;
}

/* Versions come newest first, and the latest decision is the one that is shown. */
static void note_deciding_version(struct standings *standings, const struct version *version,
                                  int64_t number)
{
    for (size_t i = 0; i < standings->count; i++) {
        struct standing *standing = &standings->items[i];

        if ((standing->id == version->from_refusal ||
             ranges_contain(version->decides, standing->id)) &&
            number > MAX(standing->head, standing->dismissed_at_head) &&
            decision_decode(standing->decision).version == 0) {
            set_decision(standing, kind_table[version->kind].name, version->by, number,
                         version->from_refusal);
        }
    }
}

/* Goes from one deciding version to the one before it. Only versions that carry no such number,
 * being damaged or an earlier release's, are read one by one. */
static enum status read_deciding_versions(struct version_reader *versions,
                                          struct standings *standings, struct error *err)
{
    int64_t number = versions->head->number;
    int64_t lowest = number;
    int damaged_in_a_row = 0;

    for (size_t i = 0; i < standings->count; i++) {
        lowest = MIN(lowest, standings->items[i].head);
    }
    while (number > lowest && damaged_in_a_row < DAMAGED_RUN_MAX) {
        SCOPED(journal_iterator) earlier = journal_backwards(
            versions->ledger->journals, versions_of(versions->name).text, number, lowest + 1, err);
        const struct entry *entry = NULL;

        earlier.batch_size = 1;
        while (damaged_in_a_row < DAMAGED_RUN_MAX && (entry = journal_next(&earlier)) != NULL) {
            struct version version = version_of(entry);

            damaged_in_a_row = entry->damage != NULL ? damaged_in_a_row + 1 : 0;
            if (version_decides_refusal(&version)) {
                note_deciding_version(standings, &version, number);
            }
            number--;
            if (version.carried.json != NULL) {
                number = MIN(number, MAX(version.carried.decided_in, version.carried.after));
                break;
            }
        }
        if (earlier.status != ST_OK) {
            return earlier.status;
        }
    }
    return ST_OK;
}

static enum status note_retry(struct version_reader *versions, struct standing *standing,
                              struct error *err)
{
    struct content_facts content = {.serial = standing->serial, .size = standing->size};
    struct version version;
    int64_t number = 0;
    bool is_retry = false;
    enum status status = retry_find_candidate(versions, standing->head, content, &number, err);

    if (status == ST_OK && number != 0) {
        status = retry_confirm(versions, standing->id, number, &is_retry, err);
    }
    if (status == ST_OK && is_retry &&
        (status = version_reader_get(versions, number, &version, err)) == ST_OK) {
        set_decision(standing, DECISION_RETRY, version.by, number, 0);
    }
    return status;
}

/* Earlier releases ended the wait with any version, and what they ended stays so. */
static enum status note_clearing(struct version_reader *versions, struct standing *standing,
                                 struct error *err)
{
    struct version next;

    if (standing->head >= versions->head->number) {
        return ST_OK;
    }
    enum status status = version_reader_get(versions, standing->head + 1, &next, err);
    if (status == ST_OK && next.json != NULL && next.carried.json == NULL) {
        next.by.reason = NULL;
        set_decision(standing, DECISION_CLEARED, next.by, standing->head + 1, 0);
    }
    return status;
}

/* Adds what the events with these `numbers`, and the versions, say of the refusals `ids`. */
static enum status update_standings(struct version_reader *versions, struct range ids,
                                    struct range numbers, struct standings *standings,
                                    struct error *err)
{
    SCOPED(entry) complete = {0};
    enum status status = read_standing_events(versions, ids, numbers, standings, &complete, err);
    const json_t *waited = event_of(&complete).carried.waiting;

    if (status == ST_OK) {
        status = read_deciding_versions(versions, standings, err);
    }
    for (size_t i = 0; status == ST_OK && i < standings->count; i++) {
        struct standing *standing = &standings->items[i];

        if (standing->decision == NULL && standing->may_be_retried) {
            status = note_retry(versions, standing, err);
        }
        if (status == ST_OK && standing->decision == NULL && standing->is_of_earlier_release) {
            status = note_clearing(versions, standing, err);
        }
        if (standing->decision == NULL && standing->event <= complete.number &&
            !ranges_contain(waited, standing->id)) {
            set_decision(standing, DECISION_CLEARED, authorship_decode(NULL), 0, 0);
        }
    }
    return status;
}

enum status standings_load(struct version_reader *versions, struct range ids, int64_t newest,
                           struct standings *standings, struct error *err)
{
    return update_standings(versions, ids, (struct range){ids.first, newest}, standings, err);
}

enum status standings_load_since(struct version_reader *versions, struct waiting_set known,
                                 int64_t since, int64_t newest, struct standings *standings,
                                 struct error *err)
{
    for (size_t i = 0; i < json_array_size(known.waiting); i++) {
        struct range range = ranges_at(known.waiting, i);

        for (int64_t id = MAX(range.first, 1); id <= MIN(range.last, since); id++) {
            struct standing *standing = find_or_add(standings, id);

            standing->event = since;
            standing->head = known.checked_to;
        }
    }
    for (size_t i = 0; i < json_array_size(known.retries); i++) {
        struct possible_retry retry = possible_retry_at(known.retries, i);
        struct standing *standing = search_standings(standings, retry.id);

        if (standing != NULL) {
            standing->head = retry.head;
            standing->serial = retry.serial;
            standing->size = retry.size;
            standing->may_be_retried = true;
        }
    }
    return update_standings(versions, (struct range){1, newest}, (struct range){since + 1, newest},
                            standings, err);
}
