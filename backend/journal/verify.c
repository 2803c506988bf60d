#include "backend/journal/verify.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "backend/journal/hint.h"
#include "backend/journal/label.h"
#include "backend/journal/order_search.h"
#include "backend/journal/survey.h"
#include "base/budget.h"
#include "base/parallel.h"
#include "base/text.h"

#define RESTORE                                                                                    \
    "Restore it from a backup with `tfledger verify --repair-from STORE`, or from the bucket's "   \
    "old versions."
#define ACCEPT " If the store was put back on purpose, run `tfledger store accept`."

enum {
    PAGE_ENTRIES = 100,
    PAGE_BYTES = 256 * 1024 * 1024,
    /* A page may share the node and the network with a hundred others. */
    PAGE_MS = 5000,
    FIRST_BATCH_ENTRIES = 20,
};

/* A journal's folder is listed first, for strays and for its end. Then its entries are read. */
struct walk {
    struct store *store;
    const struct verify_query *query;
    struct verify_page *page;
    bool listing;
    struct buf listed;     /* The last name so far. */
    int64_t done;          /* The last number so far. */
    struct entry previous; /* Entry `done`; it has no record if that could not be read. */
    int64_t bytes;
    int64_t until_ms;
};

struct fault {
    const char *kind;
    const char *remedy;
};

static const struct fault damaged = {
    "damaged", RESTORE
    " If it is a state's newest version and there is no copy, `tfledger rollback` to a sound one."};
static const struct fault unreadable = {"unreadable",
                                        "Make it readable, or restore it from a backup."};
static const struct fault key_missing = {
    "key_missing", "Its record was checked, and its body was not. Verify again with that key."};

static const struct fault forged = {
    "forged", "No node uses it. Find out who can write to the store. If it replaced an object, "
              "restore that from a backup; if it is a state's newest version, `tfledger "
              "rollback` to a sound one. If a node of an earlier release was left running and "
              "wrote it, accept it instead, as docs/reference/encryption.md says."};
static const struct fault mac_key_missing = {
    "key_missing", "Nothing shows who wrote its record. Verify again with that key."};
static const struct fault unrecorded = {
    "unrecorded", "If the state's events are damaged, restore those. Otherwise restore this object "
                  "from a backup, and find out who can write to the store."};

/* One object, checked by itself. */
struct reading {
    bool absent;
    bool large; /* Its body is yet to be checked. */
    struct entry entry;
    const struct fault *fault;
    char *damage;
};

struct batch {
    struct walk *walk;
    int64_t first;
    size_t count;
    struct reading *readings;
};

static void walk_release(struct walk *walk)
{
    buf_release(&walk->listed);
    entry_release(&walk->previous);
}

static void batch_release(struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        entry_release(&batch->readings[i].entry);
        free(batch->readings[i].damage);
    }
    free(batch->readings);
}

void verify_page_release(struct verify_page *page)
{
    json_decref(page->findings);
    free(page->next);
    *page = (struct verify_page){0};
}

/* Takes over `key` and `message`. */
static json_t *finding_new(const char *kind, char *key, const char *remedy, char *message)
{
    json_t *finding = json_object();

    doc_set_text(finding, "level", text_equals(kind, "unlinked") ? "note" : "problem");
    doc_set_text(finding, "kind", kind);
    doc_set_text(finding, "key", key);
    doc_set_text(finding, "message", message);
    doc_set_text(finding, "remedy", remedy);
    free(key);
    free(message);
    return finding;
}

json_t *verify_stray(const char *folder, const char *name)
{
    return finding_new("stray", mem_printf("%s/%s", folder, name),
                       "If the object was renamed, give it its name back. Otherwise move it out of "
                       "the store.",
                       mem_printf("the object %s/%s was not written by tfledger", folder, name));
}

/* Takes over `message`. */
static json_t *report(struct walk *walk, const char *kind, int64_t number, const char *remedy,
                      char *message)
{
    json_t *finding = finding_new(kind, entry_key(walk->query->journal, number), remedy, message);

    doc_set_number(finding, "number", number);
    json_array_append_new(walk->page->findings, finding);
    return finding;
}

static enum status list_folder(struct walk *walk, struct error *err)
{
    const struct verify_query *query = walk->query;
    struct store_query listing = {query->journal, NULL, walk->listed.data, STORE_PAGE_MAX};
    SCOPED(store_page) found = {0};
    int64_t *head = &walk->page->head;
    enum status status = store_list(walk->store, &listing, &found, err);

    for (size_t i = 0; i < found.names.count; i++) {
        const char *name = found.names.items[i];
        int64_t number = entry_number_of_file(name);

        if (number == 0) {
            json_array_append_new(walk->page->findings, verify_stray(query->journal, name));
        }
        *head = MAX(*head, number);
        buf_truncate(&walk->listed, 0);
        buf_add_text(&walk->listed, name);
    }
    walk->listing = found.more;
    if (status != ST_OK || found.more) {
        return status;
    }
    *head = MAX(*head, MAX(query->checkpoint.number, query->node.number));
    return survey_end(walk->store, query->journal, head, err);
}

static enum status read_header(struct store *store, const char *journal, int64_t number,
                               struct entry *entry, struct error *err)
{
    SCOPED(store_object) start = {0};
    enum status status = survey_fetch(store, journal, number, ENTRY_HEADER_MAX_BYTES, &start, err);

    if (status == ST_OK) {
        entry_decode(journal, number, buf_span(&start.bytes), entry);
    } else if (status == ST_ABSENT || status == ST_DAMAGED) {
        entry_release(entry);
        entry->number = number;
        entry->damage = status == ST_DAMAGED
                            ? mem_strdup(err->message)
                            : mem_printf("%s was removed", entry_label(journal, number).text);
        return ST_OK;
    }
    return status;
}

/* ST_DAMAGED: the event that the seal names did not order this. */
static enum status check_removal(const struct walk *walk, const struct entry *entry,
                                 struct error *err)
{
    SCOPED_FREE char *events = order_journal_for(walk->query->journal);
    SCOPED(entry) event = {0};
    int64_t number = doc_number(entry_purge_note(entry), "event", 0);
    enum status status = events == NULL || number < 1 || number > ENTRY_NUMBER_MAX
                             ? ST_OK
                             : read_header(walk->store, events, number, &event, err);

    if (status != ST_OK || order_covers(&event, entry)) {
        return status;
    }
    return error_set(err, ST_DAMAGED,
                     "%s has lost its body, and no purge or prune is on record for it",
                     entry_label(walk->query->journal, entry->number).text);
}

/* Reads up to `len` bytes, or all for 0, and checks the body if that was all of it. */
static enum status read_entry(const struct walk *walk, int64_t number, size_t len,
                              struct reading *reading, struct error *err)
{
    const char *journal = walk->query->journal;
    SCOPED(store_object) object = {0};
    SCOPED_BODY *body = NULL;
    enum status status = survey_fetch(walk->store, journal, number, len, &object, err);

    reading->absent = status == ST_ABSENT;
    reading->fault = status == ST_DAMAGED ? &unreadable : &damaged;
    reading->large = len > 0 && object.bytes.len == len;
    if (status == ST_OK) {
        entry_decode(journal, number, buf_span(&object.bytes), &reading->entry);
        entry_authenticate(&reading->entry, walk->query->keys);
        reading->fault = reading->entry.forged ? &forged : &damaged;
    }
    if (status == ST_OK && !reading->large) {
        status = entry_open_body(&reading->entry, &object.bytes, &body, err);
    }
    if (status == ST_REFUSED && err->cause == CAUSE_PURGED) {
        reading->fault = &unrecorded;
        status = check_removal(walk, &reading->entry, err);
    }
    if (status == ST_OK && !reading->large && reading->entry.mac.state == MAC_NEEDS_KEY) {
        reading->fault = &mac_key_missing;
        error_format(err, CAUSE_KEY_MISSING, "%s is authenticated with key %s, which is missing",
                     entry_label(journal, number).text, reading->entry.mac.key_id.text);
    } else if (status == ST_REFUSED && err->cause == CAUSE_KEY_MISSING) {
        reading->fault = reading->entry.record != NULL ? &key_missing : &mac_key_missing;
    } else if (status != ST_DAMAGED) {
        return reading->absent ? ST_OK : status;
    }
    reading->damage = mem_strdup(err->message);
    return ST_OK;
}

static enum status read_in_batch(void *self, size_t index, struct error *err)
{
    struct batch *batch = self;

    return read_entry(batch->walk, batch->first + (int64_t)index, ENTRY_HEADER_MAX_BYTES,
                      &batch->readings[index], err);
}

static void check_link(struct walk *walk, const struct entry *entry)
{
    const char *journal = walk->query->journal;
    const char *link = entry_fields_decode(entry->record).previous;

    if (text_equals(link, ENTRY_AFTER_DAMAGE)) {
        report(walk, "unlinked", entry->number,
               "This is expected after a rollback from a damaged current version: check who made "
               "it, and why. "
               "Only a checkpoint from before it vouches for what came earlier.",
               mem_printf("%s was written while the one before it could not be read, so it does "
                          "not vouch for the earlier ones",
                          entry_label(journal, entry->number).text));
    } else if (walk->previous.record != NULL &&
               !text_equals(link, sha256_to_hex(walk->previous.record_hash).text)) {
        report(walk, "chain", entry->number - 1,
               "Compare both with a backup, and restore the one that differs. This is no accident "
               "of storage: find out who can write to the store.",
               mem_printf(
                   "%s is not what it was when the next one was written: it was replaced or edited",
                   entry_label(journal, entry->number - 1).text));
    }
}

static void check_witness(struct walk *walk, const struct entry *entry,
                          const struct witness *witness, const char *who, const char *remedy)
{
    if (witness->number == entry->number && witness->record != NULL &&
        !text_equals(witness->record, sha256_to_hex(entry->record_hash).text)) {
        report(walk, "rewritten", entry->number, remedy,
               mem_printf("%s is not the one that %s: the history was rewritten, here or from an "
                          "earlier point on",
                          entry_label(walk->query->journal, entry->number).text, who));
    }
}

static void check_not_ordered_removed(struct walk *walk, const struct entry *entry)
{
    const struct entry *order = orders_covering(&walk->query->orders, entry);

    if (order != NULL && order_is_asked_for(order)) {
        report(walk, "unfinished", entry->number,
               "A running server finishes it within minutes. If it stays, look for the "
               "cause in the server's log, or run the purge again.",
               mem_printf("%s still has its body, although the %s in event %" PRId64
                          " ordered it removed",
                          entry_label(walk->query->journal, entry->number).text,
                          kind_table[kind_of(order->record)].name, order->number));
    }
}

static void judge(struct walk *walk, struct reading *reading)
{
    const struct entry *entry = &reading->entry;
    int64_t size = entry_has_body(entry) ? entry_fields_decode(entry->record).size : 0;

    walk->done++;
    if (entry->record != NULL) {
        check_link(walk, entry);
        check_not_ordered_removed(walk, entry);
        check_witness(
            walk, entry, &walk->query->checkpoint, "the checkpoint names",
            "Restore its whole folder from a backup, and find out who can write to the store.");
        check_witness(walk, entry, &walk->query->node, "this node saw", RESTORE ACCEPT);
    }
    if (reading->damage != NULL) {
        report(walk, reading->fault->kind, walk->done, reading->fault->remedy,
               mem_strdup(reading->damage));
    }
    walk->page->entries++;
    walk->bytes += size >= 0 && size < PAGE_BYTES ? size : PAGE_BYTES;
    entry_move(&walk->previous, &reading->entry);
}

static enum status cross_hole(struct walk *walk, struct error *err)
{
    const struct verify_query *query = walk->query;
    int64_t first = walk->done + 1;
    SCOPED(buf) text = {0};
    enum status status =
        survey_hole(walk->store, query->journal, first, walk->page->head, &walk->done, err);

    if (status != ST_OK) {
        return status;
    }
    bool tail = walk->done == walk->page->head;
    bool seen = tail && query->node.number == walk->done;
    buf_printf(&text, "%s %s removed", entry_range_label(query->journal, first, walk->done).text,
               walk->done > first ? "were" : "was");
    if (tail) {
        buf_add_text(&text, first == 1 ? ", and none is left" : ", and no later one is left");
    }
    json_t *finding =
        report(walk, "removed", first, seen ? RESTORE ACCEPT : RESTORE, buf_detach(&text));
    doc_set_number(finding, "last", walk->done);
    entry_release(&walk->previous);
    return ST_OK;
}

static int64_t entries_left_in_page(const struct walk *walk)
{
    int64_t limit = walk->query->limit > 0 ? walk->query->limit : PAGE_ENTRIES;

    return MIN(walk->page->head - walk->done, MIN(limit, VERIFY_LIMIT_MAX) - walk->page->entries);
}

static bool page_is_open(const struct walk *walk)
{
    return entries_left_in_page(walk) > 0 && walk->bytes < PAGE_BYTES &&
           (walk->page->entries == 0 || clock_steady_ms(&system_clock) < walk->until_ms);
}

/* The next entries are likely to be as large as the last one. Of those, a batch takes as many as
 * the page and the memory have room for. */
static size_t choose_batch_size(const struct walk *walk)
{
    int64_t count = FIRST_BATCH_ENTRIES;

    if (walk->previous.record != NULL) {
        int64_t size = MAX(entry_fields_decode(walk->previous.record).size, 0);
        size_t room = MIN(budget_largest_buffer(), (size_t)(PAGE_BYTES - walk->bytes));
        size_t fit = room / ((size_t)size + walk->previous.header.len);

        count = (int64_t)MIN(MAX(fit, FIRST_BATCH_ENTRIES), PARALLEL_POOL_MAX);
    }
    return (size_t)MIN(count, entries_left_in_page(walk));
}

static enum status check_batch(struct walk *walk, struct error *err)
{
    SCOPED(batch) batch = {.walk = walk, .first = walk->done + 1, .count = choose_batch_size(walk)};

    batch.readings = mem_alloc(batch.count * sizeof(*batch.readings));
    enum status status = parallel_for(batch.count, read_in_batch, &batch, err);
    while (status == ST_OK && walk->done + 1 - batch.first < (int64_t)batch.count) {
        struct reading *reading = &batch.readings[walk->done + 1 - batch.first];

        if ((reading->large || reading->absent) && !page_is_open(walk)) {
            break;
        }
        if (reading->large) {
            status = read_entry(walk, walk->done + 1, 0, reading, err);
        }
        if (status == ST_OK && reading->absent) {
            status = cross_hole(walk, err);
        } else if (status == ST_OK) {
            judge(walk, reading);
        }
    }
    return status;
}

/* A cursor is HEAD.DONE, or while listing HEAD:NAME with the name percent-encoded. */
static enum status resume(struct walk *walk, const char *after, struct error *err)
{
    size_t digits = strcspn(after, ".:");
    struct span rest = span_slice(span_of(after), digits + 1, SIZE_MAX);

    walk->listing = after[digits] == ':';
    if (!text_to_number((struct span){after, digits}, ENTRY_NUMBER_MAX, &walk->page->head) ||
        !(walk->listing ? text_add_url_decoded(&walk->listed, rest)
                        : text_to_number(rest, ENTRY_NUMBER_MAX, &walk->done))) {
        return error_set(err, ST_INVALID, "after must be the `next` of the page before");
    }
    return walk->done == 0
               ? ST_OK
               : read_header(walk->store, walk->query->journal, walk->done, &walk->previous, err);
}

static char *cursor_of(const struct walk *walk)
{
    struct buf cursor = {0};

    if (walk->listing) {
        buf_printf(&cursor, "%" PRId64 ":", walk->page->head);
        text_add_url_encoded(&cursor, buf_span(&walk->listed), "");
        return buf_detach(&cursor);
    }
    return walk->done < walk->page->head
               ? mem_printf("%" PRId64 ".%" PRId64, walk->page->head, walk->done)
               : NULL;
}

enum status verify_journal(struct store *store, const struct verify_query *query,
                           struct verify_page *page, struct error *err)
{
    SCOPED(verify_page) found = {.findings = json_array()};
    SCOPED(walk) walk = {.store = store,
                         .query = query,
                         .page = &found,
                         .listing = true,
                         .until_ms = clock_steady_ms(&system_clock) + PAGE_MS};
    enum status status = span_of(query->after).len > 0 ? resume(&walk, query->after, err) : ST_OK;

    if (status == ST_OK && walk.listing) {
        status = list_folder(&walk, err);
    }
    while (status == ST_OK && !walk.listing && page_is_open(&walk)) {
        status = check_batch(&walk, err);
    }
    if (status == ST_OK && json_array_size(found.findings) > 0) {
        status = survey_check_store(store, err);
    }
    if (status != ST_OK) {
        return status;
    }
    found.next = cursor_of(&walk);
    verify_page_release(page);
    *page = found;
    found = (struct verify_page){0};
    return ST_OK;
}

enum status verify_head(struct store *store, const char *journal, int64_t known, struct entry *head,
                        struct error *err)
{
    int64_t last = 0;
    enum status status = hint_last_number(store, journal, known, &last, err);

    if (status == ST_OK) {
        status = survey_end(store, journal, &last, err);
    }
    return status != ST_OK || last == 0 ? status : read_header(store, journal, last, head, err);
}
