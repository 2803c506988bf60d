#include "backend/insight/index/search.h"

#include <inttypes.h>
#include <string.h>

#include "backend/insight/index/internal.h"
#include "backend/ledger/observe.h"
#include "backend/ledger/read.h"
#include "base/codec.h"
#include "base/parallel.h"
#include "base/text.h"

/* Between the state and the address in a cursor. No name has an empty segment. */
#define CURSOR_SEPARATOR "//"

enum {
    TEXT_MAX_BYTES = 2048,
    /* A sweep this many intervals old shows that the thread does not get through. */
    SWEEPS_MISSED_MAX = 3
};

/* The columns of `resources` that are read back from a query's rows. */
#define RESOURCE_ROW_FIELDS(X)                                                                     \
    X(text, state)                                                                                 \
    X(text, address)                                                                               \
    X(text, type)                                                                                  \
    X(text, id)                                                                                    \
    X(text, object)
CODEC_DECLARE(resource_row, RESOURCE_ROW_FIELDS)
CODEC_DEFINE(resource_row, RESOURCE_ROW_FIELDS)

static struct resource_row resource_at(const json_t *rows, size_t place)
{
    return resource_row_decode(json_array_get(rows, place));
}

static void keep_visible(json_t *names, const struct text_test *test)
{
    for (void *at = json_object_iter(names); at != NULL;) {
        const char *name = json_object_iter_key(at);

        at = json_object_iter_next(names, at);
        if (!test->passes(test->self, name)) {
            json_object_del(names, name);
        }
    }
}

/* Compares the versions that are not yet, and adds the states that it could not finish to `left`.
 */
static enum status compare_histories(const struct effort *effort, const struct text_test *visible,
                                     json_t *left, struct error *err)
{
    struct db *db = effort->index->db;

    db_begin(db);
    json_auto_t *behind = db_rows(db,
                                  "SELECT state FROM journals WHERE name GLOB '*/versions'"
                                  " AND compared < number AND passes(?, state)",
                                  DB_TEST(visible));
    enum status status = db_end(db, err);

    for (size_t i = 0; status == ST_OK && i < json_array_size(behind); i++) {
        const char *state = resource_at(behind, i).state;
        SCOPED(track) track = {0};
        struct error ignored;
        bool is_done = !effort_is_over(effort) &&
                       track_open_versions(effort, state, &track, &ignored) == ST_OK &&
                       changes_catch_up(effort, &track, 1, track.head.number, &ignored) == ST_OK &&
                       track.compared >= track.head.number;

        if (!is_done && !doc_has_text(left, state)) {
            json_array_append_new(left, doc_string(state));
        }
    }
    return status;
}

/* Brings the catalog up to date, and says in `report` how far it got. Hidden states leave no trace
 * in that, nor in the time taken. */
static enum status catch_up(struct index *index, const struct search_query *query,
                            const struct text_test *visible, json_t *report, struct error *err)
{
    struct effort effort = effort_start(index, FAILURES_RETRIED, index->catch_up_ms);
    json_auto_t *names = NULL;
    struct sweep sweep;

    if (index->observer != NULL) {
        observer_wait(index->observer);
    }
    if (!query->fresh && index_last_sweep(index, SWEEPS_MISSED_MAX * index->sweep_ms, &sweep)) {
        names = backlog_copy(index, index->uncatalogued);
    } else {
        sweep = index_sweep_now(index);
        enum status status = track_names(&effort, NULL, &names, err);

        if (status != ST_OK) {
            return status;
        }
    }
    json_t *left = json_array();
    keep_visible(names, visible);
    catalog_catch_up(&effort, names, left);
    enum status status = query->removed ? compare_histories(&effort, visible, left, err) : ST_OK;
    doc_set_flag(report, "complete", json_array_size(left) == 0);
    json_object_set_new(report, "pending", left);
    doc_set_time(report, "swept", sweep.wall_ms);
    doc_set_number(report, "age_ms", clock_steady_ms(index->clock) - sweep.steady_ms);
    return status;
}

#define MATCHES(field) "(ifnull(?2 = '" field "', 1) AND has(lower(r." field "), lower(?1)))"

static void add_matches(struct db *db, const struct search_query *query, json_t *reply)
{
    const char *separator = query->after == NULL ? NULL : strstr(query->after, CURSOR_SEPARATOR);
    SCOPED_FREE char *state =
        separator == NULL
            ? mem_strdup("")
            : span_dup((struct span){query->after, (size_t)(separator - query->after)});
    /* clang-format off */
    json_t *rows = db_rows(db,
        "SELECT c.state, c.version, r.address, r.mode, r.type, r.module, r.provider,"
        " iif(passes(?4, c.state), r.id, NULL) AS id, iif(passes(?4, c.state), r.arn, NULL) AS arn,"
        " iif(passes(?4, c.state), r.name, NULL) AS name"
        " FROM catalog c CROSS JOIN resources r ON r.state = c.state"
        " WHERE c.state >= ?5 AND passes(?3, c.state)"
        " AND ((ifnull(?2 NOT IN ('id', 'arn', 'name'), 1) AND has(c.words, lower(?1)))"
        "  OR (passes(?4, c.state) AND has(c.secrets, lower(?1))))"
        " AND r.address > iif(c.state = ?5, ?6, '')"
        " AND (" MATCHES("address") " OR " MATCHES("type") " OR " MATCHES("module")
        "  OR " MATCHES("provider") " OR (passes(?4, r.state)"
        "  AND (" MATCHES("id") " OR " MATCHES("arn") " OR " MATCHES("name") ")))"
        " ORDER BY c.state, r.address LIMIT ?7",
        DB_TEXT(query->text), DB_TEXT(query->by), DB_TEST(&query->may_see),
        DB_TEST(&query->may_read), DB_TEXT(state),
        DB_TEXT(separator == NULL ? "" : separator + strlen(CURSOR_SEPARATOR)),
        DB_NUMBER(LEDGER_PAGE_ROWS + 1));
    /* clang-format on */

    json_object_set_new(reply, "resources", rows);
    if (json_array_remove(rows, LEDGER_PAGE_ROWS) == 0) {
        struct resource_row last = resource_at(rows, LEDGER_PAGE_ROWS - 1);
        SCOPED_FREE char *next = mem_printf("%s" CURSOR_SEPARATOR "%s", last.state, last.address);

        doc_set_text(reply, "next", next);
    }
}

/* Where the cursor is a count, since an id is a value and does not belong in an address. */
static int64_t rows_skipped(const struct search_query *query)
{
    int64_t skipped = 0;

    text_to_number(span_of(query->after), INT32_MAX, &skipped);
    return skipped;
}

/* `rows` has one more than a page if another page follows. */
static void set_counted_page(json_t *reply, const char *key, json_t *rows, int64_t skipped)
{
    json_object_set_new(reply, key, rows);
    if (json_array_remove(rows, LEDGER_PAGE_ROWS) == 0) {
        SCOPED_FREE char *next = mem_printf("%" PRId64, skipped + LEDGER_PAGE_ROWS);

        doc_set_text(reply, "next", next);
    }
}

/* Gives the last time that each object went, unless it is back. An object that was replaced is
 * found only by what names it alone, since its address is still in use. */
static void add_gone(struct db *db, const struct search_query *query, json_t *reply)
{
    /* clang-format off */
    json_t *rows = db_rows(db,
        "SELECT j.state, r.number AS version, v.base AS last_seen, v.record, r.action, r.address,"
        " 'managed' AS mode, r.type, r.module, r.provider,"
        " iif(passes(?4, j.state), r.id, NULL) AS id, iif(passes(?4, j.state), r.arn, NULL) AS arn,"
        " iif(passes(?4, j.state), r.name, NULL) AS name"
        " FROM journals j CROSS JOIN gone r ON r.journal = j.id"
        " CROSS JOIN versions v ON v.journal = j.id AND v.number = r.number"
        " WHERE passes(?3, j.state)"
        " AND ((r.action = 'removed' AND (" MATCHES("address") " OR " MATCHES("type")
        "   OR " MATCHES("module") " OR " MATCHES("provider") "))"
        "  OR (passes(?4, j.state)"
        "   AND (" MATCHES("id") " OR " MATCHES("arn") " OR " MATCHES("name") ")))"
        " AND NOT EXISTS (SELECT 1 FROM resources"
        "  WHERE state = j.state AND address = r.address AND id IS r.id)"
        " AND NOT EXISTS (SELECT 1 FROM gone WHERE journal = j.id AND address = r.address"
        "  AND number > r.number AND id IS r.id)"
        " ORDER BY j.state, r.address, r.number DESC LIMIT ?5 OFFSET ?6",
        DB_TEXT(query->text), DB_TEXT(query->by), DB_TEST(&query->may_see),
        DB_TEST(&query->may_read), DB_NUMBER(LEDGER_PAGE_ROWS + 1), DB_NUMBER(rows_skipped(query)));
    /* clang-format on */

    set_counted_page(reply, "resources", rows, rows_skipped(query));
}

static json_t *find_search_gaps(struct db *db, const struct search_query *query,
                                const struct text_test *visible)
{
    return db_rows(db,
                   query->removed
                       ? "SELECT state, max(v.number) AS version, gap FROM versions v INDEXED BY"
                         " gaps JOIN journals j ON j.id = v.journal WHERE gap IS NOT NULL"
                         " AND passes(?, state) GROUP BY state ORDER BY state"
                       : "SELECT state, version, gap FROM catalog"
                         " WHERE gap IS NOT NULL AND passes(?, state) ORDER BY state",
                   DB_TEST(visible));
}

static void add_duplicates(struct db *db, const struct search_query *query, json_t *reply)
{
    int64_t skipped = rows_skipped(query);
    json_t *rows =
        db_rows(db,
                "SELECT type, id, object FROM resources INDEXED BY objects"
                " WHERE object IS NOT NULL AND passes(?1, state)"
                " GROUP BY type, id, object HAVING min(state) != max(state)"
                " ORDER BY type, id, object LIMIT ?2 OFFSET ?3",
                DB_TEST(&query->may_read), DB_NUMBER(LEDGER_PAGE_ROWS + 1), DB_NUMBER(skipped));

    set_counted_page(reply, "duplicates", rows, skipped);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        struct resource_row shared = resource_row_decode(row);

        json_object_set_new(row, "holders",
                            db_rows(db,
                                    "SELECT state, address FROM resources WHERE object = ?"
                                    " AND type = ? AND id = ? AND passes(?, state) ORDER BY 1, 2",
                                    DB_TEXT(shared.object), DB_TEXT(shared.type),
                                    DB_TEXT(shared.id), DB_TEST(&query->may_read)));
        json_object_del(row, "object");
    }
}

/* The states that a reply shows something of. */
struct shown_states {
    struct effort effort;
    struct strings names;
    _Atomic bool dropped;
};

static void add_shown(json_t *states, const json_t *rows)
{
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_object_set_new(states, resource_at(rows, i).state, json_null());
    }
}

static enum status check_shown_state(void *self, size_t place, struct error *err)
{
    struct shown_states *shown = self;
    struct name name;
    bool dropped = false;
    enum status status = name_parse(shown->names.items[place], &name, err);

    if (status == ST_OK) {
        status = removed_drop(&shown->effort, &name, &dropped, err);
    }
    if (dropped) {
        shown->dropped = true;
    }
    return status;
}

/* A version may have been replaced and purged through another node since the last sweep.
 * ST_CHANGED: one of the reply's states has had a removal, so search again. */
static enum status check_not_removed(struct index *index, const json_t *reply, struct error *err)
{
    struct shown_states shown = {.effort = effort_start(index, FAILURES_RETRIED, 0)};
    const json_t *duplicates = json_object_get(reply, "duplicates");
    json_auto_t *states = json_object();

    add_shown(states, json_object_get(reply, "resources"));
    for (size_t i = 0; i < json_array_size(duplicates); i++) {
        add_shown(states, json_object_get(json_array_get(duplicates, i), "holders"));
    }
    for (void *at = json_object_iter(states); at != NULL; at = json_object_iter_next(states, at)) {
        strings_add(&shown.names, span_of(json_object_iter_key(at)));
    }
    enum status status = parallel_for(shown.names.count, check_shown_state, &shown, err);
    strings_release(&shown.names);
    return status == ST_OK && shown.dropped ? ST_CHANGED : status;
}

static enum status answer_search(struct index *index, const void *self, json_t **reply,
                                 struct error *err)
{
    const struct search_query *query = self;
    const struct text_test *visible = query->text == NULL ? &query->may_read : &query->may_see;
    json_t *report = json_object();

    *reply = json_pack("{so sn}", "index", report, "next");
    enum status status = catch_up(index, query, visible, report, err);
    if (status != ST_OK) {
        return status;
    }
    db_begin(index->db);
    json_object_set_new(report, "gaps", find_search_gaps(index->db, query, visible));
    (query->text == NULL ? add_duplicates
     : query->removed    ? add_gone
                         : add_matches)(index->db, query, *reply);
    return db_end(index->db, err);
}

static bool is_field(const char *by)
{
    static const char *const fields[] = {"id",   "arn",    "name",    "address",
                                         "type", "module", "provider"};

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (text_equals(by, fields[i])) {
            return true;
        }
    }
    return false;
}

enum status search_find(struct index *index, const struct search_query *query, json_t **reply,
                        struct error *err)
{
    struct span text = span_of(query->text);
    int64_t count = 0;

    if (query->text != NULL &&
        (text.len == 0 || text.len > TEXT_MAX_BYTES || !text_is_plain(text))) {
        return error_set(err, ST_INVALID,
                         "give the text to search for (?q=): 1 to %d bytes of UTF-8, without "
                         "control characters",
                         TEXT_MAX_BYTES);
    }
    if (query->by != NULL && !is_field(query->by)) {
        return error_set(err, ST_INVALID,
                         "by must be id, arn, name, address, type, module or provider");
    }
    if (query->after != NULL && (query->text == NULL || query->removed
                                     ? !text_to_number(span_of(query->after), INT32_MAX, &count)
                                     : strstr(query->after, CURSOR_SEPARATOR) == NULL)) {
        return error_set(err, ST_INVALID, "after must be the `next` of an earlier page");
    }
    enum status status = track_follow_variables(index, err);

    if (status != ST_OK) {
        return status;
    }
    for (status = ST_CHANGED; status == ST_CHANGED;) {
        json_auto_t *found = NULL;

        status = index_answer(index, answer_search, query, &found, err);
        if (status == ST_OK && (status = check_not_removed(index, found, err)) == ST_OK) {
            *reply = json_incref(found);
        }
    }
    return status;
}
