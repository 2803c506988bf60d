#include "backend/ledger/retention/copies.h"

#include <inttypes.h>
#include <stdio.h>

#include "backend/ledger/content.h"
#include "backend/ledger/read.h"
#include "base/text.h"

enum shelf {
    SHELF_REFUSALS,
    SHELF_VERSIONS,
    SHELF_COUNT
};

static const struct {
    const char *list;
    const char *link; /* By which a later version says that it was made from one of these. */
    struct journal_name (*journal)(const struct name *name);
} shelves[] = {
    [SHELF_REFUSALS] = {"refusals", "from_refusal", events_of},
    [SHELF_VERSIONS] = {"versions", "from_version", versions_of},
};

struct hunt {
    struct ledger *ledger;
    const struct name *name;
    const struct entry *original;
    struct content content;     /* Without a body if that cannot be read. */
    json_t *known[SHELF_COUNT]; /* The numbers that hold, or held, this content. */
    json_t *copies;
};

static void hunt_release(struct hunt *hunt)
{
    content_release(&hunt->content);
    json_decref(hunt->known[SHELF_REFUSALS]);
    json_decref(hunt->known[SHELF_VERSIONS]);
    json_decref(hunt->copies);
}

static int64_t size_without_serial(const json_t *record)
{
    return doc_number(record, "size", 0) -
           snprintf(NULL, 0, "%" PRId64, doc_number(record, "serial", 0));
}

static bool looks_alike(const json_t *a, const json_t *b)
{
    return size_without_serial(a) == size_without_serial(b) &&
           doc_number(a, "resources", -1) == doc_number(b, "resources", -1) &&
           text_equals(doc_text(a, "lineage", ""), doc_text(b, "lineage", ""));
}

/* A restore also names a source, and takes only a part of it. */
static bool is_whole_copy(const json_t *record)
{
    return kind_of(record) == KIND_ROLLBACK || kind_of(record) == KIND_ADOPT;
}

static bool is_linked(const struct hunt *hunt, enum shelf shelf, const struct entry *entry)
{
    for (size_t i = 0; i < SHELF_COUNT && is_whole_copy(entry->record); i++) {
        if (doc_has_number(hunt->known[i], doc_number(entry->record, shelves[i].link, -1))) {
            return true;
        }
    }
    return doc_has_number(hunt->known[shelf], entry->number);
}

static bool has_the_content(struct hunt *hunt, const struct entry *entry)
{
    int64_t serial = doc_number(entry->record, "serial", 0);

    if (entry->damage == NULL &&
        (entry_purge_note(entry) != NULL || !looks_alike(entry->record, hunt->original->record))) {
        return false;
    }
    if (hunt->content.body == NULL || !seal_has_salt(&entry->secrets)) {
        doc_set_flag(hunt->copies, "incomplete", true);
        return false;
    }
    if (hunt->content.summary.serial != serial) {
        content_set_serial(&hunt->content, serial);
    }
    return entry_matches(entry, hunt->content.body);
}

static void consider(struct hunt *hunt, enum shelf shelf, const struct entry *entry)
{
    json_t *found = json_object_get(hunt->copies, shelves[shelf].list);

    if ((entry->damage == NULL && !entry_has_body(entry)) ||
        sha256_equals(entry->record_hash, hunt->original->record_hash) ||
        !(is_linked(hunt, shelf, entry) || has_the_content(hunt, entry))) {
        return;
    }
    json_array_append_new(hunt->known[shelf], json_integer(entry->number));
    if (json_array_size(found) == COPIES_MAX) {
        doc_set_flag(hunt->copies, "incomplete", true);
    } else if (entry_purge_note(entry) == NULL) {
        json_array_append_new(found, json_integer(entry->number));
    }
}

static enum status search_shelf(struct hunt *hunt, enum shelf shelf, struct error *err)
{
    struct journal_name journal = shelves[shelf].journal(hunt->name);
    SCOPED(entry) head = {0};
    enum status status = journal_head(hunt->ledger->journals, journal.text, &head, err);

    for (int64_t done = 0; status == ST_OK && done < head.number; done += LEDGER_PAGE_ROWS) {
        SCOPED(entry_page) batch = {0};
        int64_t left = head.number - done;
        size_t count = left < LEDGER_PAGE_ROWS ? (size_t)left : LEDGER_PAGE_ROWS;

        status = journal_read_many(hunt->ledger->journals, journal.text, done + 1, count,
                                   batch.rows, err);
        for (size_t i = 0; status == ST_OK && i < count; i++) {
            consider(hunt, shelf, &batch.rows[i]);
        }
    }
    return status;
}

static enum status read_content(struct hunt *hunt, struct error *err)
{
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;
    enum status status =
        journal_read_whole(hunt->ledger->journals, doc_text(hunt->original->record, "journal", ""),
                           hunt->original->number, &entry, &body, err);

    if (status == ST_OK) {
        status = content_from_body(body, &hunt->content, err);
    }
    return status == ST_DAMAGED || status == ST_REFUSED ? ST_OK : status;
}

/* What is known without the body. */
static enum status seed(struct hunt *hunt, struct error *err)
{
    const json_t *record = hunt->original->record;
    int64_t purge = doc_number(entry_purge_note(hunt->original), "event", 0);
    SCOPED(entry) event = {0};
    enum status status = purge == 0 ? ST_OK
                                    : journal_read(hunt->ledger->journals,
                                                   events_of(hunt->name).text, purge, &event, err);
    json_t *recorded = json_object_get(event.record, "copies");

    for (size_t i = 0; i < SHELF_COUNT; i++) {
        json_object_set_new(hunt->copies, shelves[i].list, json_array());
        json_array_extend(hunt->known[i], json_object_get(recorded, shelves[i].list));
        if (is_whole_copy(record)) {
            json_array_append(hunt->known[i], json_object_get(record, shelves[i].link));
        }
        if (text_equals(doc_text(record, "journal", NULL), shelves[i].journal(hunt->name).text)) {
            json_array_append_new(hunt->known[i], json_integer(hunt->original->number));
        }
    }
    return status;
}

enum status copies_find(struct ledger *ledger, const struct name *name,
                        const struct entry *original, json_t **copies, struct error *err)
{
    SCOPED(hunt) hunt = {.ledger = ledger,
                         .name = name,
                         .original = original,
                         .known = {json_array(), json_array()},
                         .copies = json_object()};
    enum status status = seed(&hunt, err);

    if (status == ST_OK) {
        status = read_content(&hunt, err);
    }
    for (enum shelf shelf = 0; status == ST_OK && shelf < SHELF_COUNT; shelf++) {
        status = search_shelf(&hunt, shelf, err);
    }
    if (status == ST_OK) {
        *copies = json_incref(hunt.copies);
    }
    return status;
}
