#include "backend/ledger/read.h"

#include <inttypes.h>

#include "backend/journal/iterator.h"
#include "backend/ledger/head_cache.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/records/event.h"
#include "backend/ledger/records/version.h"

enum status ledger_head(struct ledger *ledger, const struct name *name, struct entry *head,
                        struct error *err)
{
    enum status status = journal_head(ledger->journals, versions_of(name).text, head, err);

    if (status == ST_OK && head->number == 0) {
        return error_refuse(err, CAUSE_NO_STATE,
                            "there is no state named %s. Its first apply makes it; `tfledger list` "
                            "shows those that exist",
                            name->text);
    }
    return status;
}

static enum status check_version(const struct name *name, const struct entry *head, int64_t number,
                                 struct error *err)
{
    if (number < 1 || number > head->number) {
        return error_refuse(err, CAUSE_NO_VERSION,
                            "%s has versions 1 to %" PRId64 ", and no version %" PRId64
                            ". See them with: tfledger history %s",
                            name->text, head->number, number, name_as_word(name).text);
    }
    return ST_OK;
}

enum status ledger_version(struct ledger *ledger, const struct name *name, int64_t number,
                           struct entry *version, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = ledger_head(ledger, name, &head, err);

    if (status == ST_OK) {
        status = check_version(name, &head, number, err);
    }
    return status == ST_OK
               ? journal_read(ledger->journals, versions_of(name).text, number, version, err)
               : status;
}

static enum status read_whole(struct ledger *ledger, const struct name *name, struct entry *head,
                              int64_t number, bool fills_cache, struct entry *version,
                              struct body **body, struct error *err)
{
    /* The body of a renamed state's head is removed, and must not outlive that in the cache. */
    bool is_head = number == head->number && head_renamed_to(head) == NULL;
    struct body *cached = is_head ? head_cache_get(ledger, name, head) : NULL;

    if (cached != NULL) {
        entry_move(version, head);
        *body = cached;
        return ST_OK;
    }
    enum status status = (is_head ? journal_read_stored : journal_read_whole)(
        ledger->journals, versions_of(name).text, number, version, body, err);
    if (status == ST_OK && is_head && fills_cache && *body != NULL) {
        head_cache_put(ledger, name, *body);
    }
    return status;
}

static enum status read_checked(struct ledger *ledger, const struct name *name, int64_t number,
                                bool fills_cache, struct entry *version, struct body **body,
                                struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = ledger_head(ledger, name, &head, err);
    int64_t wanted = number == 0 ? head.number : number;

    if (status == ST_OK && number == 0) {
        status = head_check_open(&head, err);
    }
    if (status == ST_OK) {
        status = check_version(name, &head, wanted, err);
    }
    if (status != ST_OK) {
        return status;
    }
    status = read_whole(ledger, name, &head, wanted, fills_cache, version, body, err);
    if (status == ST_DAMAGED) {
        struct error later;

        /* The store may have gone back in time since the head was confirmed. */
        if (ledger_head(ledger, name, &head, &later) == ST_FAILED && later.cause == CAUSE_REWOUND) {
            *err = later;
            return ST_FAILED;
        }
        error_append(err,
                     ". Restore that object from a backup, or roll back to a sound version from: "
                     "tfledger history %s",
                     name_as_word(name).text);
    }
    if (status == ST_OK && *body == NULL) {
        return error_refuse(err, number == 0 ? CAUSE_NO_STATE : CAUSE_NO_VERSION,
                            "%s was deleted in version %" PRId64 ", which has no content. To bring "
                            "it back, roll back to an earlier one from: tfledger history %s",
                            name->text, wanted, name_as_word(name).text);
    }
    return status;
}

enum status ledger_read(struct ledger *ledger, const struct name *name, int64_t number,
                        struct entry *version, struct body **body, struct error *err)
{
    return read_checked(ledger, name, number, true, version, body, err);
}

enum status ledger_read_once(struct ledger *ledger, const struct name *name, int64_t number,
                             struct entry *version, struct body **body, struct error *err)
{
    return read_checked(ledger, name, number, false, version, body, err);
}

enum status ledger_current(struct ledger *ledger, const struct name *name, struct entry *version,
                           struct error *err)
{
    SCOPED_BODY *body = NULL;
    enum status status = ledger_head(ledger, name, version, err);

    if (status == ST_OK) {
        status = head_check_open(version, err);
    }
    if (status != ST_OK || (version->damage == NULL && entry_has_body(version))) {
        return status;
    }
    entry_release(version);
    return ledger_read(ledger, name, 0, version, &body, err);
}

enum status ledger_refusal(struct ledger *ledger, const struct name *name, int64_t id,
                           struct entry *refusal, struct body **body, struct error *err)
{
    struct journal_name events = events_of(name);
    SCOPED(entry) newest = {0};
    SCOPED(entry) event = {0};
    enum status status = journal_head(ledger->journals, events.text, &newest, err);

    if (status == ST_OK && id >= 1 && id <= newest.number) {
        status = journal_read(ledger->journals, events.text, id, &event, err);
    }
    if (status != ST_OK) {
        return status;
    }
    if (event.damage == NULL && kind_of(event.record) != KIND_REFUSAL) {
        return error_refuse(err, CAUSE_NO_REFUSAL,
                            "%s has no refusal %" PRId64 ". See them with: tfledger refusals %s",
                            name->text, id, name_as_word(name).text);
    }
    if (body == NULL) {
        entry_move(refusal, &event);
        return ST_OK;
    }
    status = journal_read_whole(ledger->journals, events.text, id, refusal, body, err);
    if (status == ST_OK && *body == NULL) {
        status = error_set(err, ST_DAMAGED, "refusal %" PRId64 " has lost its body", id);
    }
    if (status == ST_DAMAGED) {
        error_append(err, ". Restore it from a backup, or use the client's errored.tfstate");
    }
    return status;
}

void entry_page_release(struct entry_page *page)
{
    for (size_t i = 0; i < LEDGER_PAGE_ROWS; i++) {
        entry_release(&page->rows[i]);
    }
    page->count = 0;
    page->next = 0;
}

int64_t ledger_page_top(const struct entry *head, int64_t below)
{
    return below > 0 && below <= head->number ? below - 1 : head->number;
}

enum status ledger_page(struct ledger *ledger, const struct name *name, enum ledger_rows rows,
                        int64_t below, struct entry_page *page, struct error *err)
{
    struct journal_name journal = rows == LEDGER_VERSIONS ? versions_of(name) : events_of(name);
    SCOPED(entry) head = {0};
    enum status status = rows == LEDGER_VERSIONS
                             ? ledger_head(ledger, name, &head, err)
                             : journal_head(ledger->journals, journal.text, &head, err);

    if (status != ST_OK) {
        return status;
    }
    int64_t top = ledger_page_top(&head, below);
    SCOPED(journal_iterator) entries =
        journal_backwards(ledger->journals, journal.text, top, 1, err);

    for (struct entry *entry;
         page->count < LEDGER_PAGE_ROWS && (entry = journal_next(&entries)) != NULL; top--) {
        /* A damaged event may have been a refusal. */
        if (rows != LEDGER_REFUSALS || entry->damage != NULL ||
            kind_of(entry->record) == KIND_REFUSAL) {
            entry_move(&page->rows[page->count++], entry);
        }
    }
    page->next = top > 0 ? top + 1 : 0;
    return entries.status;
}

enum status ledger_last_refusal(struct ledger *ledger, const struct name *name, struct entry *event,
                                struct error *err)
{
    SCOPED(entry) newest = {0};
    enum status status = journal_head(ledger->journals, events_of(name).text, &newest, err);

    if (status != ST_OK) {
        return status;
    }
    SCOPED(journal_iterator) earlier =
        journal_backwards(ledger->journals, events_of(name).text, newest.number - 1, 1, err);
    for (struct entry *entry = &newest; entry != NULL; entry = journal_next(&earlier)) {
        if (entry->damage != NULL) {
            return error_set(err, ST_DAMAGED,
                             "%s, and may be the latest refusal. Restore it from a backup. See the "
                             "others with: tfledger refusals %s",
                             entry->damage, name_as_word(name).text);
        }
        if (refusal_id(entry) != 0) {
            entry_move(event, entry);
            return ST_OK;
        }
    }
    if (earlier.status != ST_OK) {
        return earlier.status;
    }
    return error_refuse(err, CAUSE_NO_REFUSAL,
                        "no refused write is kept for %s. A write that was not authenticated, "
                        "too large or not a state is not kept: the server's log has its cause",
                        name->text);
}
