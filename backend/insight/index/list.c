#include "backend/insight/index/list.h"

#include <string.h>

#include "backend/insight/index/internal.h"
#include "backend/insight/index/run_heads.h"
#include "backend/ledger/follow.h"
#include "backend/ledger/write/waiting.h"
#include "base/text.h"

enum {
    /* Reading one page from the store takes about as many requests. */
    BEHIND_JOURNALS_MAX = 2 * LEDGER_PAGE_ROWS
};

/* What the index has of a row, beside its head. */
struct indexed_row {
    struct entry newest_event;
    bool is_unsound; /* Then the store is asked, which says what is wrong. */
};

struct listing {
    struct ledger *ledger;
    struct index *index;
    const struct states_query *query;
    const struct name *only; /* If set, the page is this one row. */
    struct states_page *page;
    struct state_list *list;
    struct indexed_row *rows; /* One for each of the page's. NULL unless that is from the index. */
};

static void listing_release(struct listing *listing)
{
    for (size_t i = 0; listing->rows != NULL && i < listing->page->count; i++) {
        entry_release(&listing->rows[i].newest_event);
    }
    free(listing->rows);
    listing->rows = NULL;
}

void state_list_release(struct state_list *list)
{
    states_page_release(&list->page);
    free(list->waiting);
    safeguards_release(&list->safeguards);
    json_decref(list->run_heads);
    entry_release(&list->settings_head);
}

static bool is_listed(const struct states_query *query, const char *state)
{
    return state[0] != '\0' &&
           (query->pattern != NULL ? name_pattern_covers(query->pattern, state)
                                   : name_prefix_covers(query->prefix, state)) &&
           (query->is_visible == NULL || query->is_visible(query->self, state));
}

static bool covers_listed(const void *query, const char *journal, const char *state)
{
    return text_list_has(SAFEGUARDS_JOURNAL "," WORKSPACES_JOURNAL, journal) ||
           is_listed(query, state);
}

static void add_row(struct listing *listing, const struct name *name)
{
    struct journal_name of_versions = versions_of(name);
    json_auto_t *versions_row = heads_find(listing->index->db, of_versions.text);
    json_auto_t *events_row = heads_find(listing->index->db, events_of(name).text);
    struct indexed_head versions = indexed_head_decode(versions_row);
    struct indexed_head events = indexed_head_decode(events_row);
    struct indexed_row row = {
        .is_unsound = versions.damaged || versions.rewound || events.damaged || events.rewound ||
                      journal_is_known_rewound(ledger_journals(listing->ledger), of_versions.text)};

    heads_make_entry(events, &row.newest_event);
    listing->rows = mem_grow(listing->rows, listing->page->count, sizeof(*listing->rows));
    listing->rows[listing->page->count] = row;
    heads_make_entry(versions, states_page_add(listing->page, name));
}

static bool add_if_listed(void *self, const struct db_value *columns, size_t count)
{
    struct listing *listing = self;
    struct states_page *page = listing->page;
    const char *state = columns[0].text;
    struct error ignored;
    struct name name;

    (void)count;
    if ((page->count > 0 && text_equals(page->names[page->count - 1].text, state)) ||
        !is_listed(listing->query, state) || name_parse(state, &name, &ignored) != ST_OK) {
        return true;
    }
    page->more = page->count == states_query_rows(listing->query);
    if (!page->more) {
        add_row(listing, &name);
    }
    return !page->more;
}

/* ST_REFUSED: the index is far behind, or has no feed to follow. After ST_OK, the caller checks
 * that the database is still in `epoch` when it has read it. */
static enum status catch_up_for_list(struct index *index, struct coverage coverage,
                                     enum store_failures failures, int64_t *epoch,
                                     struct error *err)
{
    if (ledger_options_of(index->ledger)->locks == NULL) {
        return ST_REFUSED;
    }
    struct effort effort = effort_start(index, failures, 0);

    coverage.journals_max = BEHIND_JOURNALS_MAX;
    *epoch = db_epoch(index->db);

    enum status status = index_catch_up(&effort, &coverage, err);
    return db_epoch(index->db) == *epoch ? status : ST_REFUSED;
}

/* Within a transaction. `visit` gets a state's name once or more in a row, and has to apply
 * is_listed. */
static void visit_states(struct db *db, const struct states_query *query, db_visitor *visit,
                         void *self)
{
    SCOPED(buf) prefix = {0};
    SCOPED_FREE char *after =
        query->after != NULL ? mem_printf(STATES_FOLDER "/%s/\xff", query->after->flat) : NULL;

    buf_add_text(&prefix, STATES_FOLDER "/");
    name_add_flat(&prefix, query->pattern != NULL
                               ? (struct span){query->pattern, strcspn(query->pattern, "*")}
                               : name_prefix(query->prefix));
    db_each(
        db, visit, self,
        "SELECT state FROM heads WHERE journal >= max(?1, ifnull(?2, '')) AND journal < ?1 || x'ff'"
        " AND iif(?3, number > 0 OR rewound, of_versions AND (live OR rewound)) ORDER BY journal",
        DB_TEXT(prefix.data), DB_TEXT(after), DB_NUMBER(query->all));
}

/* ST_REFUSED: the store has to be asked. */
static enum status fill_from_index(struct listing *listing, enum store_failures failures,
                                   struct error *err)
{
    struct index *index = listing->index;
    struct coverage coverage = {NEEDS_HEADS, covers_listed, .self = listing->query,
                                .confirms_heads = listing->only != NULL};
    int64_t epoch = 0;
    enum status status = catch_up_for_list(index, coverage, failures, &epoch, err);

    if (status != ST_OK) {
        return status;
    }
    db_begin(index->db);
    if (listing->only != NULL) {
        add_row(listing, listing->only);
    } else {
        visit_states(index->db, listing->query, add_if_listed, listing);
    }
    json_auto_t *safeguards_row = heads_find(index->db, SAFEGUARDS_JOURNAL);
    const struct states_page *page = listing->page;
    json_auto_t *run_heads =
        listing->list->wants_runs && page->count > 0
            ? run_heads_between(index->db, &page->names[0], &page->names[page->count - 1],
                                &listing->list->settings_head)
            : NULL;
    status = db_end(index->db, err);
    if (status != ST_OK || db_epoch(index->db) != epoch) {
        listing_release(listing);
        states_page_release(listing->page);
        return ST_REFUSED;
    }
    struct indexed_head indexed = indexed_head_decode(safeguards_row);
    SCOPED(entry) head = {0};
    heads_make_entry(indexed, &head);
    listing->list->run_heads = json_incref(run_heads);
    listing->list->has_safeguards =
        !indexed.rewound && safeguards_peek_if_at(index->ledger, &head, &listing->list->safeguards);
    return ST_OK;
}

/* Whether the row is from the index, which knows of nothing wrong with it. */
static bool is_indexed(const struct listing *listing, size_t place)
{
    return listing->rows != NULL && !listing->rows[place].is_unsound;
}

static enum status count_waiting(struct listing *listing, size_t place, struct error *err)
{
    struct ledger *ledger = listing->ledger;
    const struct name *name = &listing->page->names[place];
    const struct entry *head = &listing->page->heads[place];

    if (!is_indexed(listing, place)) {
        return ledger_count_waiting(ledger, name, head, &listing->list->waiting[place], err);
    }
    json_auto_t *set = NULL;
    const struct entry *newest_event = &listing->rows[place].newest_event;
    enum status status = newest_event->number > 0
                             ? waiting_load(ledger, name, newest_event, head, &set, err)
                             : ST_OK;
    listing->list->waiting[place] = ranges_count(waiting_set_decode(set).waiting);
    return status;
}

static enum status complete_row(void *self, size_t place, struct error *err)
{
    struct listing *listing = self;
    struct states_page *page = listing->page;
    enum status status =
        listing->rows != NULL && listing->rows[place].is_unsound
            ? ledger_listed_head(listing->ledger, &page->names[place], &page->heads[place], err)
            : ST_OK;

    return status == ST_OK && listing->list->counts_waiting ? count_waiting(listing, place, err)
                                                            : status;
}

enum status list_states(struct index *index, const struct states_query *query,
                        struct state_list *list, struct error *err)
{
    struct states_page *page = &list->page;
    SCOPED(listing) listing = {index->ledger, index, query, .page = page, .list = list};
    enum status status = fill_from_index(&listing, FAILURES_RETRIED, err);

    if (status == ST_REFUSED) {
        status = ledger_states(index->ledger, query, page, err);
    }
    list->waiting = mem_alloc(page->count * sizeof(*list->waiting));
    return status == ST_OK ? parallel_for(page->count, complete_row, &listing, err) : status;
}

static bool is_that_name(void *name, const char *state)
{
    return text_equals(((const struct name *)name)->text, state);
}

/* One state's heads are found sooner than the snapshot is loaded. */
static bool has_loaded(struct index *index)
{
    json_auto_t *progress = NULL;
    struct error ignored;

    return index != NULL && following_read(index, &progress, &ignored) == ST_OK && progress != NULL;
}

/* As for a page of states, the feed vouches that no entry is newer. */
static bool take_confirmed_row(struct listing *listing)
{
    struct journals *journals = journals_no_retry(ledger_journals(listing->ledger));
    struct error ignored;

    return has_loaded(listing->index) &&
           fill_from_index(listing, FAILURES_NOT_RETRIED, &ignored) == ST_OK &&
           is_indexed(listing, 0) && listing->page->heads[0].number > 0 &&
           journal_confirm_head(journals, versions_of(listing->only).text,
                                &listing->page->heads[0]) &&
           journal_confirm_head(journals, events_of(listing->only).text,
                                &listing->rows[0].newest_event);
}

enum status list_one_state(struct ledger *ledger, struct index *index, const struct name *name,
                           struct state_list *list, struct error *err)
{
    struct states_page *page = &list->page;
    struct states_query query = {.is_visible = is_that_name, .self = (void *)name};
    SCOPED(listing) listing = {ledger, index, &query, name, page, .list = list};
    enum status status = ST_OK;

    if (!take_confirmed_row(&listing)) {
        listing_release(&listing);
        states_page_release(page);
        list->has_safeguards = false;
        safeguards_release(&list->safeguards);
        status = ledger_head(ledger, name, states_page_add(page, name), err);
    }
    list->waiting = mem_alloc(sizeof(*list->waiting));
    return status == ST_OK && list->counts_waiting ? count_waiting(&listing, 0, err) : status;
}

struct naming {
    const struct states_query *query;
    struct strings *names;
};

static bool covers_named(const void *query, const char *journal, const char *state)
{
    (void)journal;
    return is_listed(query, state);
}

static void add_name_if_listed(const struct naming *naming, const char *state)
{
    struct strings *names = naming->names;

    if ((names->count == 0 || !text_equals(names->items[names->count - 1], state)) &&
        is_listed(naming->query, state)) {
        strings_add(names, span_of(state));
    }
}

static bool add_indexed_name(void *naming, const struct db_value *columns, size_t count)
{
    (void)count;
    add_name_if_listed(naming, columns[0].text);
    return true;
}

static enum status add_stored_name(void *naming, const struct name *name, const struct entry *head,
                                   struct error *err)
{
    (void)head;
    (void)err;
    add_name_if_listed(naming, name->text);
    return ST_OK;
}

/* Only to tell the live states from the others does it need their heads. */
static enum status name_from_store(struct ledger *ledger, struct naming *naming, struct error *err)
{
    SCOPED(strings) all = {0};

    if (!naming->query->all) {
        return ledger_each_state(ledger, *naming->query, add_stored_name, naming, err);
    }
    enum status status = ledger_names(ledger_journals(ledger), NULL, &all, err);

    for (size_t i = 0; i < all.count; i++) {
        add_name_if_listed(naming, all.items[i]);
    }
    return status;
}

enum status list_state_names(struct index *index, const struct states_query *query,
                             struct strings *names, struct error *err)
{
    struct naming naming = {query, names};
    struct coverage coverage = {NEEDS_HEADS, covers_named, .self = query};
    int64_t epoch = 0;
    enum status status = catch_up_for_list(index, coverage, FAILURES_RETRIED, &epoch, err);

    if (status == ST_OK) {
        db_begin(index->db);
        visit_states(index->db, query, add_indexed_name, &naming);
        if (db_end(index->db, err) == ST_OK && db_epoch(index->db) == epoch) {
            return ST_OK;
        }
        strings_release(names);
    } else if (status != ST_REFUSED) {
        return status;
    }
    return name_from_store(index->ledger, &naming, err);
}
