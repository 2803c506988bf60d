#include "backend/journal/walk.h"

struct walk {
    struct journals *journals;
    journal_visitor *visit;
    void *self;
};

typedef enum status folder_visitor(const struct walk *walk, const char *folder, struct error *err);

static enum status each_folder_in(const struct walk *walk, const char *folder,
                                  folder_visitor *visit, struct error *err)
{
    SCOPED(buf) after = {0};
    enum status status = ST_OK;

    for (bool more = true; more && status == ST_OK;) {
        SCOPED(store_page) page = {0};
        struct store_query query = {folder, NULL, after.data, STORE_PAGE_MAX};

        status = journals_list(walk->journals, &query, &page, err);
        for (size_t i = 0; status == ST_OK && i < page.names.count; i++) {
            struct span name = span_of(page.names.items[i]);

            if (name.len > 1 && name.data[name.len - 1] == '/') {
                SCOPED_FREE char *child =
                    mem_printf("%s/%.*s", folder, (int)name.len - 1, name.data);

                status = visit(walk, child, err);
            }
            buf_truncate(&after, 0);
            buf_add(&after, name);
        }
        more = page.more;
    }
    return status;
}

static enum status visit_journal(const struct walk *walk, const char *journal, struct error *err)
{
    SCOPED(entry) head = {0};
    enum status status = journal_head(walk->journals, journal, &head, err);

    return status == ST_OK ? walk->visit(walk->self, journal, &head, err) : status;
}

static enum status visit_journals_in(const struct walk *walk, const char *folder, struct error *err)
{
    return each_folder_in(walk, folder, visit_journal, err);
}

enum status journals_walk(struct journals *journals, journal_visitor *visit, void *self,
                          struct error *err)
{
    struct walk walk = {journals, visit, self};
    enum status status = each_folder_in(&walk, "states", visit_journals_in, err);

    if (status == ST_OK) {
        status = visit_journals_in(&walk, "system", err);
    }
    /* A store that vanished midway lists as empty, which must not pass for done. */
    return status == ST_OK ? journals_check_marker(journals, err) : status;
}
