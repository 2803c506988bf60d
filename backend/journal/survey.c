#include "backend/journal/survey.h"

#include "backend/journal/entry.h"
#include "backend/journal/label.h"
#include "backend/journal/marker.h"
#include "base/parallel.h"

enum {
    LOOK_AHEAD = 8,
    /* A longer hole is crossed with a listing: one misnamed object can make it billions long. */
    HOLE_PROBES = 128,
};

struct window {
    struct store *store;
    const char *journal;
    int64_t after;
    bool present[LOOK_AHEAD];
};

enum status survey_check_store(struct store *store, struct error *err)
{
    struct marker marker;
    enum status status = marker_open(store, MARKER_READ, &system_clock, &marker, err);

    return status == ST_ABSENT ? ST_FAILED : status;
}

enum status survey_fetch(struct store *store, const char *journal, int64_t number, size_t len,
                         struct store_object *object, struct error *err)
{
    SCOPED_FREE char *key = entry_key(journal, number);
    struct error ignored;
    enum status status = store_get(store, key, (struct store_range){0, len}, object, err);

    if (status == ST_FAILED && survey_check_store(store, &ignored) == ST_OK) {
        return error_wrap(err, ST_DAMAGED, "%s cannot be read", entry_label(journal, number).text);
    }
    return status;
}

static enum status probe(struct store *store, const char *journal, int64_t number, bool *present,
                         struct error *err)
{
    SCOPED(store_object) start = {0};
    enum status status = number > ENTRY_NUMBER_MAX
                             ? ST_ABSENT
                             : survey_fetch(store, journal, number, 1, &start, err);

    *present = status == ST_OK;
    return status == ST_ABSENT ? ST_OK : status;
}

static enum status probe_in_window(void *self, size_t index, struct error *err)
{
    struct window *window = self;
    enum status status = probe(window->store, window->journal, window->after + 1 + (int64_t)index,
                               &window->present[index], err);

    /* A store that denies every missing key must not make a journal seem endless. */
    return status == ST_DAMAGED ? ST_FAILED : status;
}

enum status survey_end(struct store *store, const char *journal, int64_t *last, struct error *err)
{
    struct window window = {.store = store, .journal = journal};

    do {
        window.after = *last;
        enum status status = parallel_for(LOOK_AHEAD, probe_in_window, &window, err);

        if (status != ST_OK) {
            return status;
        }
        for (int i = 0; i < LOOK_AHEAD; i++) {
            *last = window.present[i] ? window.after + 1 + i : *last;
        }
    } while (*last > window.after);
    return ST_OK;
}

/* Lowers `*last` to just before the first entry that is listed after `after`. */
static enum status stop_at_listed(struct store *store, const char *journal, int64_t after,
                                  int64_t *last, struct error *err)
{
    SCOPED_FREE char *from = mem_strdup(entry_file(after).text);

    for (;;) {
        SCOPED(store_page) page = {0};
        struct store_query query = {.folder = journal, .after = from, .limit = STORE_PAGE_MAX};
        enum status status = store_list(store, &query, &page, err);

        for (size_t i = 0; i < page.names.count; i++) {
            int64_t number = entry_number_of_file(page.names.items[i]);

            if (number > after) {
                *last = number <= *last ? number - 1 : *last;
                return ST_OK;
            }
        }
        if (status != ST_OK || !page.more) {
            return status;
        }
        free(from);
        from = mem_strdup(page.names.items[page.names.count - 1]);
    }
}

enum status survey_hole(struct store *store, const char *journal, int64_t first, int64_t end,
                        int64_t *last, struct error *err)
{
    enum status status = ST_OK;
    bool present = false;

    for (*last = first; *last < end && *last - first < HOLE_PROBES; ++*last) {
        status = probe(store, journal, *last + 1, &present, err);
        if (status != ST_OK || present) {
            return status == ST_DAMAGED ? ST_OK : status;
        }
    }
    int64_t probed = *last;
    if (probed == end) {
        return ST_OK;
    }
    *last = end;
    status = stop_at_listed(store, journal, probed, last, err);
    /* The listing may have omitted the entries just before the one that it showed. */
    for (; status == ST_OK && *last > probed; --*last) {
        status = probe(store, journal, *last, &present, err);
        if (!present) {
            break;
        }
    }
    return status == ST_DAMAGED ? ST_OK : status;
}
