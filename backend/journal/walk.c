#include "backend/journal/walk.h"

static enum status add_folders(struct store *store, const char *parent, struct strings *paths,
                               struct error *err)
{
    SCOPED(strings) folders = {0};
    enum status status = store_list_folders(store, parent, NULL, &folders, err);

    for (size_t i = 0; i < folders.count; i++) {
        strings_printf(paths, "%s/%s", parent, folders.items[i]);
    }
    return status;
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
