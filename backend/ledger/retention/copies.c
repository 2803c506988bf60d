#include "backend/ledger/retention/copies.h"

#include <inttypes.h>
#include <stdio.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/content.h"
#include "backend/ledger/records/event.h"
#include "base/text.h"

/* Refusals come first, since a version can be made from one. */
enum place {
    IN_REFUSALS,
    IN_VERSIONS,
    PLACE_COUNT
};

static const struct {
    const char *list;
    struct journal_name (*journal)(const struct name *name);
} places[] = {
    [IN_REFUSALS] = {"refusals", events_of},
    [IN_VERSIONS] = {"versions", versions_of},
};

struct copy_search {
    struct journals *journals;
    const struct name *name;
    const struct entry *original;
    struct content content;     /* Without a body if that cannot be read. */
    json_t *known[PLACE_COUNT]; /* The numbers that hold, or held, this content. */
    json_t *copies;
};

static void copy_search_release(struct copy_search *search)
{
    content_release(&search->content);
    json_decref(search->known[IN_REFUSALS]);
    json_decref(search->known[IN_VERSIONS]);
    json_decref(search->copies);
}

static int64_t size_without_serial(struct content_facts facts)
{
    return facts.size - snprintf(NULL, 0, "%" PRId64, facts.serial);
}

static bool looks_alike(struct content_facts a, struct content_facts b)
{
    return size_without_serial(a) == size_without_serial(b) && a.resources == b.resources &&
           span_equals(span_of(a.lineage), span_of(b.lineage));
}

/* The entry in `place` whose whole content this one took, or 0. A restore takes only a part. */
static int64_t copied_from(const struct entry *entry, enum place place)
{
    struct version version = version_of(entry);

    if (version.kind != KIND_ROLLBACK && version.kind != KIND_ADOPT) {
        return 0;
    }
    return place == IN_REFUSALS ? version.from_refusal : version.from_version;
}

static bool is_linked(const struct copy_search *search, enum place place, const struct entry *entry)
{
    return doc_has_number(search->known[IN_REFUSALS], copied_from(entry, IN_REFUSALS)) ||
           doc_has_number(search->known[IN_VERSIONS], copied_from(entry, IN_VERSIONS)) ||
           doc_has_number(search->known[place], entry->number);
}

static bool has_the_content(struct copy_search *search, const struct entry *entry)
{
    struct content_facts facts = version_of(entry).content;

    if (entry->damage == NULL && (entry_purge_note(entry) != NULL ||
                                  !looks_alike(facts, version_of(search->original).content))) {
        return false;
    }
    if (search->content.body == NULL || !seal_has_salt(&entry->secrets)) {
        doc_set_flag(search->copies, "incomplete", true);
        return false;
    }
    if (facts.serial != NUMBER_NONE && search->content.summary.serial != facts.serial) {
        content_set_serial(&search->content, facts.serial);
    }
    return entry_matches(entry, search->content.body);
}

static void add_if_copy(struct copy_search *search, enum place place, const struct entry *entry)
{
    json_t *found = json_object_get(search->copies, places[place].list);

    if ((entry->damage == NULL && !entry_has_body(entry)) ||
        sha256_equals(entry->record_hash, search->original->record_hash) ||
        !(is_linked(search, place, entry) || has_the_content(search, entry))) {
        return;
    }
    json_array_append_new(search->known[place], json_integer(entry->number));
    if (json_array_size(found) == COPIES_MAX) {
        doc_set_flag(search->copies, "incomplete", true);
    } else if (entry_purge_note(entry) == NULL) {
        json_array_append_new(found, json_integer(entry->number));
    }
}

static enum status search_place(struct copy_search *search, enum place place, struct error *err)
{
    struct journal_name journal = places[place].journal(search->name);
    SCOPED(entry) head = {0};
    enum status status = journal_head(search->journals, journal.text, &head, err);
    SCOPED(journal_iterator) entries =
        journal_forwards(search->journals, journal.text, 1, head.number, err);

    for (const struct entry *entry; (entry = journal_next(&entries)) != NULL;) {
        add_if_copy(search, place, entry);
    }
    return status == ST_OK ? entries.status : status;
}

static enum status read_content(struct copy_search *search, enum place place, struct error *err)
{
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;
    enum status status =
        journal_read_stored(search->journals, places[place].journal(search->name).text,
                            search->original->number, &entry, &body, err);

    if (status == ST_OK) {
        status = content_from_body(body, &search->content, err);
    }
    return status == ST_DAMAGED || (status == ST_REFUSED && err->cause != CAUSE_TOO_LARGE) ? ST_OK
                                                                                           : status;
}

/* Notes the copies that are known without the body: the source, and those that a purge recorded. */
static enum status add_recorded(struct copy_search *search, struct error *err)
{
    int64_t number = doc_number(entry_purge_note(search->original), "event", 0);
    SCOPED(entry) purge = {0};
    enum status status = number == 0 ? ST_OK
                                     : journal_read(search->journals, events_of(search->name).text,
                                                    number, &purge, err);

    for (enum place place = 0; place < PLACE_COUNT; place++) {
        int64_t source = copied_from(search->original, place);

        json_object_set_new(search->copies, places[place].list, json_array());
        json_array_extend(search->known[place],
                          json_object_get(event_of(&purge).copies, places[place].list));
        if (source != 0) {
            json_array_append_new(search->known[place], json_integer(source));
        }
    }
    return status;
}

enum status copies_find(struct ledger *ledger, const struct name *name,
                        const struct entry *original, json_t **copies, struct error *err)
{
    enum place own = kind_of(original->record) == KIND_REFUSAL ? IN_REFUSALS : IN_VERSIONS;
    SCOPED(copy_search) search = {.journals = ledger->journals,
                                  .name = name,
                                  .original = original,
                                  .known = {json_array(), json_array()},
                                  .copies = json_object()};
    enum status status = add_recorded(&search, err);

    json_array_append_new(search.known[own], json_integer(original->number));
    if (status == ST_OK) {
        status = read_content(&search, own, err);
    }
    for (enum place place = 0; status == ST_OK && place < PLACE_COUNT; place++) {
        status = search_place(&search, place, err);
    }
    if (status == ST_OK) {
        *copies = json_incref(search.copies);
    }
    return status;
}
