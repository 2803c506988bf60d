#include "backend/ledger/recover/rename_copy.h"

#include <string.h>

#include "backend/journal/iterator.h"
#include "backend/journal/label.h"
#include "backend/ledger/retention/retention.h"
#include "base/text.h"

/* An entry with its body, which is NULL if it has none, or none any more. */
struct original {
    struct entry entry;
    struct body *body;
};

static void original_release(struct original *original)
{
    entry_release(&original->entry);
    body_free(original->body);
}

static enum status original_read(struct ledger *ledger, const char *journal, int64_t number,
                                 struct original *original, struct error *err)
{
    enum status status = journal_read_stored(ledger->journals, journal, number, &original->entry,
                                             &original->body, err);

    return status == ST_REFUSED && entry_purge_note(&original->entry) != NULL ? ST_OK : status;
}

void history_copy_release(struct history_copy *copy)
{
    json_decref(copy->numbers);
    json_decref(copy->event_numbers);
}

enum status history_check_readable(struct ledger *ledger, const struct name *name,
                                   struct error *err)
{
    const struct journal_name journals[] = {versions_of(name), events_of(name)};
    enum status status = ST_OK;

    for (size_t i = 0; status == ST_OK && i < COUNT_OF(journals); i++) {
        SCOPED(entry) head = {0};

        status = journal_head(ledger->journals, journals[i].text, &head, err);
        for (int64_t number = 1; status == ST_OK && number <= head.number; number++) {
            SCOPED(original) original = {0};

            status = original_read(ledger, journals[i].text, number, &original, err);
        }
    }
    if (status == ST_DAMAGED) {
        error_append(err, ". A rename copies the whole history, so nothing was changed. Restore "
                          "that object from a backup; if only its body is damaged, you can purge "
                          "it instead");
    }
    return status;
}

/* 0 stays 0. */
static int64_t new_event_number(const struct history_copy *copy, int64_t number)
{
    const json_t *mapped = json_array_get(copy->event_numbers, (size_t)(number - 1));

    return mapped != NULL ? json_integer_value(mapped) : number;
}

static void renumber_member(const struct history_copy *copy, json_t *object, const char *key)
{
    field_put_number_or_zero(object, key,
                             new_event_number(copy, field_get_number_or_zero(object, key)));
}

static void renumber_ranges(const struct history_copy *copy, json_t *object, const char *key)
{
    const json_t *ranges = json_object_get(object, key);
    json_auto_t *renumbered = json_array();

    for (size_t i = 0; i < json_array_size(ranges); i++) {
        for (int64_t id = ranges_at(ranges, i).first; id <= ranges_at(ranges, i).last; id++) {
            json_auto_t *before = renumbered;

            renumbered = ranges_with(before, new_event_number(copy, id));
        }
    }
    if (ranges != NULL) {
        json_object_set(object, key, renumbered);
    }
}

/* The record of the entry's copy. Its journal gives it a number, a `write_id` and a `previous`. */
static json_t *copied_fields(const struct history_copy *copy, const struct entry *entry)
{
    json_t *fields = json_deep_copy(entry->record);

    json_object_del(fields, "previous");
    json_object_del(fields, "intent");
    doc_set_text(fields, "copy_of", entry_original_id(entry));
    renumber_member(copy, fields, "refusal");
    renumber_member(copy, fields, "from_refusal");
    renumber_ranges(copy, fields, "decides");
    renumber_ranges(copy, json_object_get(fields, "carried"), "decided");
    return fields;
}

/* What the seal of the copy says if the entry's body is gone; else NULL. */
static json_t *copied_notes(const struct history_copy *copy, const struct entry *entry)
{
    json_t *note = json_deep_copy(entry_purge_note(entry));

    if (note == NULL) {
        return NULL;
    }
    renumber_member(copy, note, "event");
    return json_pack("{so}", "purged", note);
}

struct body_update {
    const struct history_copy *copy;
    const struct original *original;
};

static enum status decide_body(void *self, const struct entry *entry, struct buf *object,
                               struct replacement *replacement, struct error *err)
{
    const struct body_update *update = self;
    const struct original *original = update->original;

    (void)object;
    (void)err;
    if (original->body == NULL) {
        replacement->notes = copied_notes(update->copy, &original->entry);
        replacement->wanted =
            !json_equal(entry_purge_note(entry), seal_decode(replacement->notes).purged);
    } else if (entry_moved_by(entry) != 0) {
        replacement->body = body_share(original->body);
        replacement->salt = &original->entry.secrets.salt;
        replacement->notes = json_pack("{sI}", "returned", (json_int_t)entry_moved_by(entry));
        replacement->wanted = true;
    }
    return ST_OK;
}

/* Makes the body of an entry that the new name has already agree with that of `source`: it may have
 * gone with an earlier rename, or `source` may have been purged since the copy. */
static enum status update_body(struct history_copy *copy, const struct entry *source,
                               const char *journal, int64_t number, struct error *err)
{
    struct ledger *ledger = copy->pair->ledger;
    SCOPED(entry) existing = {0};
    SCOPED(original) original = {0};

    if (source->damage == NULL && (!entry_has_body(source) || entry_moved_by(source) != 0)) {
        return ST_OK;
    }
    enum status status = journal_read(ledger->journals, journal, number, &existing, err);
    if (status != ST_OK || (entry_purge_note(source) == NULL && entry_moved_by(&existing) == 0 &&
                            existing.damage == NULL)) {
        return status;
    }
    if (!entries_share_original(source, &existing)) {
        return error_set(err, ST_DAMAGED, "%s or its original is damaged. Run: tfledger verify",
                         entry_label(journal, number).text);
    }
    status = original_read(ledger, entry_fields_decode(source->record).journal, source->number,
                           &original, err);
    return status == ST_OK && entry_moved_by(&original.entry) == 0
               ? journal_replace(ledger->journals, journal, number, decide_body,
                                 &(struct body_update){copy, &original}, err)
               : status;
}

static enum status append_copy(struct history_copy *copy, const char *journal, struct entry *head,
                               const struct original *original, const struct intent *intent,
                               struct error *err)
{
    json_auto_t *fields = copied_fields(copy, &original->entry);
    json_auto_t *notes = copied_notes(copy, &original->entry);
    SCOPED(entry) appended = {0};

    /* An event's list of waiting refusals lacks those that the new name has of its own. A record
     * that carries nothing stays so, since that marks it as an earlier release's. */
    if (head->number + 1 != original->entry.number && json_object_get(fields, "carried") != NULL) {
        json_object_set_new(fields, "carried",
                            waiting_set_encode(&(struct waiting_set){.after = head->number + 1}));
    }
    if (intent != NULL) {
        struct intent open = *intent;

        open.json = NULL;
        open.done_at = 0;
        field_put_intent(fields, "intent", open);
    }
    struct journal_draft draft = {.fields = fields,
                                  .body = original->body,
                                  .salt = &original->entry.secrets.salt,
                                  .notes = notes};
    enum status status =
        journal_append_draft(copy->pair->ledger->journals, journal, head, &draft, &appended, err);
    if (status == ST_OK) {
        entry_move(head, &appended);
    }
    return status;
}

static enum status read_events_head(struct history_copy *copy, const struct name *name,
                                    struct entry *head, struct error *err)
{
    return journal_head(copy->pair->ledger->journals, events_of(name).text, head, err);
}

/* Notes the new name's events after number `known`, and gives the newest. */
static enum status note_new_events(struct history_copy *copy, int64_t known, struct entry *head,
                                   struct error *err)
{
    const struct state_pair *pair = copy->pair;
    enum status status = read_events_head(copy, &pair->to_name, head, err);
    SCOPED(journal_iterator) events = journal_forwards(
        pair->ledger->journals, events_of(&pair->to_name).text, known + 1, head->number, err);

    for (const struct entry *event; status == ST_OK && (event = journal_next(&events)) != NULL;) {
        if (event->damage == NULL) {
            doc_set_number(copy->numbers, entry_original_id(event), event->number);
        }
    }
    return status == ST_OK ? events.status : status;
}

static void set_event_number(struct history_copy *copy, int64_t old_number, int64_t new_number)
{
    if ((size_t)old_number > json_array_size(copy->event_numbers)) {
        json_array_append_new(copy->event_numbers, json_integer(new_number));
    } else {
        json_array_set_new(copy->event_numbers, (size_t)old_number - 1, json_integer(new_number));
    }
}

static enum status finish_removals(struct ledger *ledger, const struct name *name,
                                   struct error *err)
{
    struct journal_name events = events_of(name);
    SCOPED(orders) orders = {0};

    return removal_finish(&(struct removal){.journals = ledger->journals, .journal = events.text},
                          NULL, &orders, err);
}

/* The first version is copied before any event, so the events' numbers are worked out ahead. */
enum status history_copy_begin(struct history_copy *copy, struct error *err)
{
    const struct state_pair *pair = copy->pair;
    SCOPED(entry) old_head = {0};
    SCOPED(entry) new_head = {0};

    copy->numbers = json_object();
    copy->event_numbers = json_array();

    enum status status = finish_removals(pair->ledger, &pair->from_name, err);
    if (status == ST_OK) {
        status = finish_removals(pair->ledger, &pair->to_name, err);
    }
    if (status == ST_OK) {
        status = note_new_events(copy, 0, &new_head, err);
    }
    if (status == ST_OK) {
        status = read_events_head(copy, &pair->from_name, &old_head, err);
    }
    int64_t last = copy->events_noted = new_head.number;
    SCOPED(journal_iterator) events = journal_forwards(
        pair->ledger->journals, events_of(&pair->from_name).text, 1, old_head.number, err);
    for (const struct entry *event; (event = journal_next(&events)) != NULL;) {
        int64_t number = field_get_number(copy->numbers, entry_original_id(event));

        set_event_number(copy, event->number, number != 0 ? number : ++last);
    }
    return status == ST_OK ? events.status : status;
}

/* The event with which a rename removed bodies must not remove their copies, so its own copy names
 * them only if they are gone for good, because the name was used again. */
static enum status adjust_removal(const struct history_copy *copy, struct entry *event,
                                  struct error *err)
{
    const struct state_pair *pair = copy->pair;
    int64_t last = ranges_at(event_of(event).versions, 0).last;
    SCOPED(entry) version = {0};
    enum status status = last > 0 && last < pair->from.head.number
                             ? journal_read(pair->ledger->journals,
                                            versions_of(&pair->from_name).text, last, &version, err)
                             : ST_OK;

    if (entry_moved_by(&version) != event->number) {
        json_object_del(event->record, "events");
        json_object_del(event->record, "versions");
    }
    renumber_ranges(copy, event->record, "events");
    return status;
}

/* `head` is the new name's newest event. A refused write can follow it at any time. */
static enum status copy_event(struct history_copy *copy, const struct entry *event,
                              struct entry *head, struct error *err)
{
    const struct state_pair *pair = copy->pair;
    struct journal_name journal = events_of(&pair->to_name);

    for (;;) {
        int64_t number = field_get_number(copy->numbers, entry_original_id(event));
        SCOPED(original) original = {0};

        if (number != 0) {
            set_event_number(copy, event->number, number);
            return ST_OK;
        }
        enum status status = original_read(pair->ledger, events_of(&pair->from_name).text,
                                           event->number, &original, err);
        if (status == ST_OK && kind_of(original.entry.record) == KIND_CONTENT_MOVED) {
            status = adjust_removal(copy, &original.entry, err);
        }
        if (status == ST_OK) {
            status = append_copy(copy, journal.text, head, &original, NULL, err);
        }
        if (status == ST_OK) {
            doc_set_number(copy->numbers, entry_original_id(event), head->number);
        } else if (status != ST_EXISTS ||
                   (status = note_new_events(copy, head->number, head, err)) != ST_OK) {
            return status;
        }
        copy->events_noted = head->number;
    }
}

/* Copies the old name's events up to `last`. A refusal's seal names the later event that purged it,
 * so the bodies are looked at once all the numbers are known. */
static enum status copy_events(struct history_copy *copy, int64_t last, struct error *err)
{
    struct journals *journals = copy->pair->ledger->journals;
    struct journal_name from = events_of(&copy->pair->from_name);
    struct journal_name to = events_of(&copy->pair->to_name);
    SCOPED(entry) head = {0};
    SCOPED(journal_iterator) events =
        journal_forwards(journals, from.text, copy->events_copied + 1, last, err);
    SCOPED(journal_iterator) again =
        journal_forwards(journals, from.text, copy->events_copied + 1, last, err);
    enum status status = note_new_events(copy, copy->events_noted, &head, err);

    for (const struct entry *event; status == ST_OK && (event = journal_next(&events)) != NULL;) {
        status = copy_event(copy, event, &head, err);
    }
    status = status == ST_OK ? events.status : status;
    for (const struct entry *event; status == ST_OK && (event = journal_next(&again)) != NULL;) {
        status = update_body(copy, event, to.text, new_event_number(copy, event->number), err);
    }
    copy->events_copied = last;
    return status == ST_OK ? again.status : status;
}

static enum status copy_all_events(struct history_copy *copy, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = read_events_head(copy, &copy->pair->from_name, &head, err);

    return status == ST_OK ? copy_events(copy, head.number, err) : status;
}

enum status history_copy_next_version(struct history_copy *copy, struct error *err)
{
    struct state_pair *pair = copy->pair;
    SCOPED(original) original = {0};
    enum status status = original_read(pair->ledger, versions_of(&pair->from_name).text,
                                       pair->to.head.number + 1, &original, err);

    return status == ST_OK ? append_copy(copy, versions_of(&pair->to_name).text, &pair->to.head,
                                         &original, copy->intent, err)
                           : status;
}

enum status history_copy_all(struct history_copy *copy, struct error *err)
{
    struct state_pair *pair = copy->pair;
    SCOPED(journal_iterator) versions = journal_forwards(
        pair->ledger->journals, versions_of(&pair->from_name).text, 1, pair->to.head.number, err);
    enum status status = copy_all_events(copy, err);

    for (const struct entry *entry; status == ST_OK && (entry = journal_next(&versions)) != NULL;) {
        status = update_body(copy, entry, versions_of(&pair->to_name).text, entry->number, err);
    }
    status = status == ST_OK ? versions.status : status;
    while (status == ST_OK && pair->to.head.number < pair->from.head.number - 1) {
        status = history_copy_next_version(copy, err);
    }
    return status;
}

/* Raises `latest` to the latest order_stamp among the journal's entries up to `last`. */
static enum status find_latest_stamp(struct ledger *ledger, const char *journal, int64_t last,
                                     struct buf *latest, struct error *err)
{
    SCOPED(journal_iterator) entries = journal_forwards(ledger->journals, journal, 1, last, err);

    for (const struct entry *entry; (entry = journal_next(&entries)) != NULL;) {
        if (strcmp(order_stamp(entry), buf_text(latest)) > 0) {
            buf_truncate(latest, 0);
            buf_add_text(latest, order_stamp(entry));
        }
    }
    return entries.status;
}

struct history_removal {
    struct ledger *ledger;
    const struct name *name;
    int64_t last;
    const struct intent *intent;
    struct history_copy *copy;
};

static json_t *range_from_one(int64_t last)
{
    return last > 0 ? json_pack("[[iI]]", 1, (json_int_t)last) : json_array();
}

static enum status decide_removal(void *self, const struct entry *head,
                                  const struct orders *earlier, json_t **fields, struct error *err)
{
    const struct history_removal *removal = self;
    struct event newest = retention_newest(earlier);

    if (newest.kind == KIND_CONTENT_MOVED && ranges_contain(newest.versions, removal->last)) {
        return ST_OK;
    }
    struct actor actor = intent_actor(removal->intent);
    struct event event = retention_next(earlier, KIND_CONTENT_MOVED, &actor, NULL);
    json_auto_t *versions = range_from_one(removal->last);
    json_auto_t *events = range_from_one(removal->copy != NULL ? head->number : 0);
    SCOPED(buf) latest = {0};
    enum status status =
        removal->copy != NULL ? copy_events(removal->copy, head->number, err) : ST_OK;

    if (status == ST_OK) {
        status = find_latest_stamp(removal->ledger, versions_of(removal->name).text, removal->last,
                                   &latest, err);
    }
    if (status == ST_OK) {
        status = find_latest_stamp(removal->ledger, events_of(removal->name).text, head->number,
                                   &latest, err);
    }
    event.covers_until = buf_text(&latest);
    event.versions = versions;
    event.events = events;
    event.renamed_to = removal->intent->to;
    if (status == ST_OK) {
        *fields = retention_encode(event);
    }
    return status;
}

enum status history_remove(struct ledger *ledger, const struct name *name, int64_t last,
                           const struct intent *intent, struct history_copy *copy,
                           struct error *err)
{
    int64_t number = 0;

    return retention_record(ledger, name, decide_removal,
                            &(struct history_removal){ledger, name, last, intent, copy}, &number,
                            err);
}

enum status history_copy_end(struct history_copy *copy, struct error *err)
{
    struct state_pair *pair = copy->pair;
    struct journal_name versions = versions_of(&pair->to_name);
    SCOPED(original) last = {0};
    enum status status = copy_all_events(copy, err);

    if (status == ST_OK) {
        status = journal_read_stored(pair->ledger->journals, versions.text, pair->to.head.number,
                                     &last.entry, &last.body, err);
    }
    if (status != ST_OK) {
        return status;
    }
    /* The two have the same content and salt. */
    json_decref(last.entry.record);
    last.entry.record = json_incref(pair->from.head.record);
    return append_copy(copy, versions.text, &pair->to.head, &last, NULL, err);
}
