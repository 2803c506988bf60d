#include "backend/journal/hint.h"

#include "backend/journal/entry.h"
#include "backend/journal/label.h"

/* The highest number on the page that follows `after`; `after` itself if there is none. */
static enum status list_after(struct store *store, const char *journal, int64_t after,
                              int64_t *last, bool *more, struct error *err)
{
    struct entry_file file = entry_file(after);
    struct store_query query = {.folder = journal, .after = file.text, .limit = STORE_PAGE_MAX};
    SCOPED(store_page) page = {0};
    enum status status = store_list(store, &query, &page, err);

    *last = after;
    for (size_t i = 0; i < page.names.count; i++) {
        int64_t number = entry_number_of_file(page.names.items[i]);

        *last = number > *last ? number : *last;
    }
    *more = page.more;
    return status;
}

enum status hint_last_number(struct store *store, const char *journal, int64_t known, int64_t *last,
                             struct error *err)
{
    int64_t seen = known;
    int64_t beyond = 0; /* Nothing was listed after this; 0 while the end is not overshot. */
    int64_t after = known;

    for (;;) {
        int64_t listed = 0;
        bool more = false;
        enum status status = list_after(store, journal, after, &listed, &more, err);

        if (status != ST_OK) {
            return error_wrap(err, status, "list %s", journal_label(journal).text);
        }
        if (listed > after) {
            seen = listed;
        } else {
            beyond = after;
        }
        if (listed > after ? !more : after == seen) {
            *last = seen;
            return ST_OK;
        }
        /* Leap until the end is overshot, then halve the gap until one page spans it. */
        if (beyond == 0) {
            after = seen + 3 * (seen - known);
        } else {
            after = beyond - seen <= STORE_PAGE_MAX ? seen : seen + (beyond - seen) / 2;
        }
    }
}
