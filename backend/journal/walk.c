#include "backend/journal/walk.h"

struct walk {
    struct journals *journals;
    journal_visitor *visit;
    void *self;
};

/* The journals are `depth` levels below `folder`. */
static enum status walk_folder(const struct walk *walk, const char *folder, int depth,
                               struct error *err)
{
    SCOPED(buf) after = {0};
    enum status status = ST_OK;

    if (depth == 0) {
        SCOPED(entry) head = {0};

        status = journal_head(walk->journals, folder, &head, err);
        return status == ST_OK ? walk->visit(walk->self, folder, &head, err) : status;
    }
    for (bool more = true; more && status == ST_OK;) {
        SCOPED(store_page) page = {0};
        struct store_query query = {folder, NULL, after.data, STORE_PAGE_MAX};

        status = journals_list(walk->journals, &query, &page, err);
        for (size_t i = 0; status == ST_OK && i < page.names.count; i++) {
            struct span name = span_of(page.names.items[i]);

            if (name.len > 1 && name.data[name.len - 1] == '/') {
                SCOPED_FREE char *child =
                    mem_printf("%s/%.*s", folder, (int)name.len - 1, name.data);

                status = walk_folder(walk, child, depth - 1, err);
            }
            buf_truncate(&after, 0);
            buf_add(&after, name);
        }
        more = page.more;
    }
    return status;
}

enum status journals_walk(struct journals *journals, journal_visitor *visit, void *self,
                          struct error *err)
{
    struct walk walk = {journals, visit, self};
    enum status status = walk_folder(&walk, "states", 2, err);

    if (status == ST_OK) {
        status = walk_folder(&walk, "system", 1, err);
    }
    /* A store that vanished midway lists as empty, which must not pass for done. */
    return status == ST_OK ? journals_check_marker(journals, err) : status;
}
