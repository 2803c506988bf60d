#include "backend/journal/walk.h"

static enum status add_folders(struct store *store, const char *parent, struct strings *paths,
                               struct error *err)
{
    SCOPED_FREE char *after = NULL;

    for (;;) {
        SCOPED(store_page) page = {0};
        struct store_query query = {.folder = parent, .after = after, .limit = STORE_PAGE_MAX};
        enum status status = store_list(store, &query, &page, err);

        for (size_t i = 0; i < page.names.count; i++) {
            struct span name = span_of(page.names.items[i]);

            if (name.len > 1 && name.data[name.len - 1] == '/') {
                strings_printf(paths, "%s/%.*s", parent, (int)name.len - 1, name.data);
            }
        }
        if (status != ST_OK || !page.more) {
            return status;
        }
        free(after);
        after = mem_strdup(page.names.items[page.names.count - 1]);
    }
}

enum status journals_list_names(struct store *store, struct strings *names, struct error *err)
{
    SCOPED(strings) states = {0};
    enum status status = add_folders(store, "states", &states, err);

    for (size_t i = 0; status == ST_OK && i < states.count; i++) {
        status = add_folders(store, states.items[i], names, err);
    }
    return status == ST_OK ? add_folders(store, "system", names, err) : status;
}

enum status journals_walk(struct journals *journals, journal_visitor *visit, void *self,
                          struct error *err)
{
    SCOPED(strings) names = {0};
    enum status status = journals_list_names(journals_store(journals), &names, err);

    for (size_t i = 0; status == ST_OK && i < names.count; i++) {
        SCOPED(entry) head = {0};

        status = journal_head(journals, names.items[i], &head, err);
        if (status == ST_OK) {
            status = visit(self, names.items[i], &head, err);
        }
    }
    /* A store that vanished midway lists as empty, which must not pass for done. */
    return status == ST_OK ? journals_check_marker(journals, err) : status;
}
