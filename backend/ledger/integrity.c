#include "backend/ledger/integrity.h"

#include <string.h>

#include "backend/journal/marker.h"
#include "backend/journal/rewind.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/read.h"
#include "base/parallel.h"
#include "base/text.h"

#define SYSTEM_FOLDER "system"
#define TOPIC_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."

/* In the order of their names. */
static struct journal_name (*const topics[])(const struct name *name) = {
    events_of, run_files_of, run_logs_of, runs_of, versions_of,
};

struct journal_list {
    struct ledger *ledger;
    json_t *rows;
    json_t *findings;
    char *next;
};

static void journal_list_release(struct journal_list *journal_list)
{
    json_decref(journal_list->rows);
    json_decref(journal_list->findings);
    free(journal_list->next);
}

bool journal_name_parse(const char *journal, struct name *state)
{
    if (span_starts_with(span_of(journal), SYSTEM_FOLDER "/")) {
        const char *topic = journal + strlen(SYSTEM_FOLDER "/");
        size_t len = strspn(topic, TOPIC_CHARACTERS);

        *state = (struct name){0};
        return len > 0 && len <= NAME_FLAT_MAX && topic[len] == '\0' && topic[0] != '.';
    }
    if (!span_starts_with(span_of(journal), STATES_FOLDER "/")) {
        return false;
    }
    const char *flat = journal + strlen(STATES_FOLDER "/");
    if (!name_from_flat((struct span){flat, strcspn(flat, "/")}, state)) {
        return false;
    }
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        if (text_equals(journal, topics[i](state).text)) {
            return true;
        }
    }
    return false;
}

static void add_row(struct journal_list *journal_list, const char *journal)
{
    json_array_append_new(journal_list->rows, json_pack("{so}", "journal", doc_string(journal)));
}

static void add_state(struct journal_list *journal_list, const struct name *state)
{
    for (size_t i = 0; i < COUNT_OF(topics); i++) {
        add_row(journal_list, topics[i](state).text);
    }
}

static void add_child(struct journal_list *journal_list, const char *folder, const char *child)
{
    size_t len = strcspn(child, "/");
    bool of_state = text_equals(folder, STATES_FOLDER);
    SCOPED_FREE char *journal =
        mem_printf("%s/%.*s%s", folder, (int)len, child, of_state ? "/versions" : "");
    struct name state;

    if (child[len] != '/' || !journal_name_parse(journal, &state)) {
        json_array_append_new(journal_list->findings, verify_stray(folder, child));
    } else if (of_state) {
        add_state(journal_list, &state);
    } else {
        add_row(journal_list, journal);
    }
}

/* A cursor is FOLDER/CHILD, with the child percent-encoded. */
static enum status add_page(struct journal_list *journal_list, const char *after, struct error *err)
{
    bool system = span_starts_with(span_of(after), SYSTEM_FOLDER "/");
    const char *folder = system ? SYSTEM_FOLDER : STATES_FOLDER;
    SCOPED(buf) child = {0};
    SCOPED(buf) next = {0};
    SCOPED(store_page) page = {0};

    if ((!system && !span_starts_with(span_of(after), STATES_FOLDER "/")) ||
        !text_add_url_decoded(&child, span_of(after + strlen(folder) + 1))) {
        return error_set(err, ST_INVALID, "after must be the `next` of the page before");
    }
    struct store_query query = {folder, NULL, child.len > 0 ? child.data : NULL,
                                LEDGER_PAGE_ROWS / 2};
    enum status status = journals_list(journal_list->ledger->journals, &query, &page, err);
    for (size_t i = 0; i < page.names.count; i++) {
        add_child(journal_list, folder, page.names.items[i]);
    }
    if (page.more) {
        buf_printf(&next, "%s/", folder);
        text_add_url_encoded(&next, span_of(page.names.items[page.names.count - 1]), "");
    } else if (!system) {
        buf_add_text(&next, SYSTEM_FOLDER "/");
    }
    journal_list->next = mem_strdup(next.data);
    return status;
}

static enum status add_head(void *self, size_t index, struct error *err)
{
    struct journal_list *journal_list = self;
    struct journals *journals = journal_list->ledger->journals;
    json_t *row = json_array_get(journal_list->rows, index);
    const char *journal = doc_text(row, "journal", "");
    SCOPED(entry) head = {0};

    struct sighting seen = journal_expected_head(journals, journal);
    enum status status = verify_head(journals_store(journals), journal, seen.number, &head, err);
    doc_set_number(row, "number", head.number);
    doc_set_text(row, "record", head.record != NULL ? sha256_to_hex(head.record_hash).text : NULL);
    doc_set_text(row, "damage", head.damage);
    return status;
}

enum status ledger_list_journals(struct ledger *ledger, const struct journals_query *query,
                                 json_t **page, struct error *err)
{
    SCOPED(journal_list) journal_list = {
        .ledger = ledger, .rows = json_array(), .findings = json_array()};
    struct marker marker;
    enum status status = ST_OK;

    if (query->state != NULL) {
        add_state(&journal_list, query->state);
    } else {
        status = add_page(&journal_list,
                          span_of(query->after).len > 0 ? query->after : STATES_FOLDER "/", err);
    }
    if (status == ST_OK && query->heads) {
        status = parallel_for(json_array_size(journal_list.rows), add_head, &journal_list, err);
    }
    if (status == ST_OK) {
        status = marker_open(journals_store(ledger->journals), MARKER_READ, ledger->options.clock,
                             &marker, err);
    }
    if (status != ST_OK) {
        return status == ST_ABSENT ? ST_FAILED : status;
    }
    *page =
        json_pack("{so sO sO ss?}", "store", doc_string(marker.store_id), "journals",
                  journal_list.rows, "findings", journal_list.findings, "next", journal_list.next);
    return ST_OK;
}

enum status ledger_verify(struct ledger *ledger, struct verify_query query,
                          struct verify_page *page, struct error *err)
{
    struct name state;

    if (!journal_name_parse(query.journal, &state)) {
        return error_set(err, ST_INVALID,
                         "journal must be one that /v1/journals lists, such as "
                         "states/app/versions");
    }
    struct sighting seen = journal_expected_head(ledger->journals, query.journal);
    struct sha256_hex record = sha256_to_hex(seen.record);
    query.keys = ledger->options.keys;
    query.node = (struct witness){seen.number, record.text};

    SCOPED(orders) orders = {0};
    /* What is wrong with the journal of the orders is found when that one is verified. */
    if (orders_read_for(ledger->journals, query.journal, &orders, err) == ST_UNAVAILABLE) {
        return ST_UNAVAILABLE;
    }
    query.orders = orders;
    return verify_journal(journals_store(ledger->journals), &query, page, err);
}
