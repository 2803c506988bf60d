#include "backend/ledger/states.h"

#include <string.h>
#include <sys/param.h>

#include "backend/journal/accept.h"
#include "backend/ledger/internal.h"
#include "backend/ledger/records/version.h"
#include "base/parallel.h"

struct batch {
    struct ledger *ledger;
    const struct states_query *query;
    struct states_page found; /* Its `more` is set if a visible name did not fit. */
    bool unlisted;            /* The store has further folders. */
};

static void batch_release(struct batch *batch)
{
    states_page_release(&batch->found);
}

bool state_is_live(const struct entry *head)
{
    struct error ignored;

    return head_renamed_to(head) == NULL && (entry_has_body(head) || head->damage != NULL ||
                                             head_check_open(head, &ignored) != ST_OK);
}

size_t states_query_rows(const struct states_query *query)
{
    return query->limit > 0 ? query->limit : LEDGER_PAGE_ROWS;
}

void states_page_release(struct states_page *page)
{
    for (size_t i = 0; i < page->count; i++) {
        entry_release(&page->heads[i]);
    }
    free(page->names);
    free(page->heads);
    *page = (struct states_page){0};
}

struct entry *states_page_add(struct states_page *page, const struct name *name)
{
    page->names = mem_grow(page->names, page->count, sizeof(*page->names));
    page->heads = mem_grow(page->heads, page->count, sizeof(*page->heads));
    page->names[page->count] = *name;
    page->heads[page->count] = (struct entry){0};
    return &page->heads[page->count++];
}

enum status ledger_listed_head(struct ledger *ledger, const struct name *name, struct entry *head,
                               struct error *err)
{
    entry_release(head);

    enum status status = journal_head(ledger->journals, versions_of(name).text, head, err);

    /* One rewound state must not hide the others. */
    if (status == ST_FAILED && err->cause == CAUSE_REWOUND) {
        head->damage = mem_strdup(err->message);
        return ST_OK;
    }
    return status;
}

static enum status read_head(void *self, size_t index, struct error *err)
{
    struct batch *batch = self;

    return ledger_listed_head(batch->ledger, &batch->found.names[index], &batch->found.heads[index],
                              err);
}

static bool read_name(const struct states_query *query, struct span folder, struct name *name)
{
    return folder.len > 1 && folder.data[folder.len - 1] == '/' &&
           name_from_flat(span_slice(folder, 0, folder.len - 1), name) &&
           (query->pattern == NULL || name_pattern_covers(query->pattern, name->text)) &&
           (query->is_visible == NULL || query->is_visible(query->self, name->text));
}

/* Reads the heads of up to `room` of the next folders, and moves `after` past them. */
static enum status read_batch(struct batch *batch, const char *prefix, struct buf *after,
                              size_t room, struct error *err)
{
    struct store_query query = {STATES_FOLDER, prefix, after->data,
                                batch->query->is_visible == NULL ? room + 1 : STORE_PAGE_MAX};
    SCOPED(store_page) folders = {0};
    enum status status = journals_list(batch->ledger->journals, &query, &folders, err);

    if (status != ST_OK) {
        return error_wrap(err, status, "list the states");
    }
    journals_add_lost_folders(batch->ledger->journals, &query, &folders);
    for (size_t i = 0; i < folders.names.count; i++) {
        struct span folder = span_of(folders.names.items[i]);
        struct name name;

        if (read_name(batch->query, folder, &name)) {
            if (batch->found.count == room) {
                batch->found.more = true;
                break;
            }
            states_page_add(&batch->found, &name);
        }
        buf_truncate(after, 0);
        buf_add(after, folder);
    }
    batch->unlisted = folders.more;
    return parallel_for(batch->found.count, read_head, batch, err);
}

enum status ledger_states(struct ledger *ledger, const struct states_query *query,
                          struct states_page *page, struct error *err)
{
    SCOPED(buf) prefix = {0};
    SCOPED(buf) after = {0};
    size_t rows = MIN(states_query_rows(query), LEDGER_PAGE_ROWS);

    name_add_flat(&prefix, query->pattern != NULL
                               ? (struct span){query->pattern, strcspn(query->pattern, "*")}
                               : name_prefix(query->prefix));
    if (query->after != NULL) {
        buf_printf(&after, "%s/", query->after->flat);
    }
    page->more = false;
    for (bool goes_on = prefix.len <= NAME_FLAT_MAX; goes_on;) {
        SCOPED(batch) batch = {.ledger = ledger, .query = query};
        enum status status = read_batch(&batch, prefix.data, &after, rows - page->count, err);

        if (status != ST_OK) {
            return status;
        }
        for (size_t i = 0; i < batch.found.count; i++) {
            struct entry *head = &batch.found.heads[i];

            if (query->all || state_is_live(head)) {
                entry_move(states_page_add(page, &batch.found.names[i]), head);
            }
        }
        page->more = batch.found.more && page->count == rows;
        goes_on = !page->more && (batch.found.more || batch.unlisted);
    }
    return page->count == 0 ? journals_check_marker(ledger->journals, err) : ST_OK;
}

enum status ledger_each_state(struct ledger *ledger, struct states_query query,
                              state_visitor *visit, void *self, struct error *err)
{
    enum status status = ST_OK;
    struct name last;

    for (bool more = true; more && status == ST_OK; query.after = &last) {
        SCOPED(states_page) page = {0};

        status = ledger_states(ledger, &query, &page, err);
        for (size_t i = 0; status == ST_OK && i < page.count; i++) {
            last = page.names[i];
            status = visit(self, &last, &page.heads[i], err);
        }
        more = page.more;
    }
    return status;
}
