#include "backend/insight/index/audit.h"

#include <inttypes.h>
#include <string.h>

#include "backend/insight/index/internal.h"
#include "backend/journal/accept.h"
#include "backend/journal/iterator.h"
#include "backend/journal/rewinds.h"
#include "backend/ledger/access_log/records.h"
#include "backend/ledger/integrity.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/authorship.h"
#include "backend/ledger/records/version.h"
#include "base/parallel.h"
#include "base/text.h"

/* Keeps times before 1970 positive in a cursor. */
#define TIME_OFFSET_MS (INT64_C(1) << 50)

enum {
    STAMP_LEN = 16
};

/* The columns of the table `records` that order it. */
#define AUDIT_ROW_FIELDS(X) X(number, time) X(text, journal) X(number, number)
CODEC_DECLARE(audit_row, AUDIT_ROW_FIELDS)
CODEC_DEFINE(audit_row, AUDIT_ROW_FIELDS)

/* Where a page ended: STAMP.TIME.NUMBER.JOURNAL. */
struct cursor {
    struct span stamp;
    int64_t time_ms;
    int64_t number;
    const char *journal;
};

struct refresh {
    struct effort effort;
    struct strings journals;
};

static void refresh_release(struct refresh *refresh)
{
    strings_release(&refresh->journals);
}

/* One whose record cannot be read takes the time of the entry before it. */
static void put_record(struct db *db, const struct track *track, const struct entry *entry)
{
    SCOPED_FREE char *record = track_record_text(entry);
    int64_t time_ms = 0;
    /* An import happened when it was made, whatever the age of what it brought. */
    bool timed = record != NULL && import_arrival(entry, &time_ms);
    const char *state = text_equals(track->journal, WORKSPACES_JOURNAL)
                            ? field_get_text_or_null(entry->record, "workspace")
                        : text_equals(track->journal, SAFEGUARDS_JOURNAL)
                            ? field_get_text_or_null(entry->record, "pattern")
                            : NULL;

    db_run(db,
           "INSERT OR REPLACE INTO records SELECT name, ?2, coalesce(?8, state), coalesce(?3,"
           "  (SELECT time FROM records WHERE journal = name AND number = ?2 - 1), 0),"
           " ?4, ?5, ?6, ?7, NULL, ?9, ?10 FROM journals WHERE id = ?1",
           DB_NUMBER(track->id), DB_NUMBER(entry->number),
           timed ? DB_NUMBER(time_ms) : DB_TEXT(NULL),
           DB_TEXT(record == NULL ? NULL : field_get_text(entry->record, "kind")),
           DB_TEXT(authorship_decode(entry->record).actor), DB_TEXT(record), DB_TEXT(entry->damage),
           DB_TEXT(state), DB_TEXT(record == NULL ? NULL : entry_original_id(entry)),
           DB_NUMBER(entry_fields_decode(entry->record).copy_of != NULL));
}

static enum status copy_records(const struct effort *effort, const struct track *track,
                                int64_t first, int64_t last, struct error *err)
{
    struct db *db = effort->index->db;
    SCOPED(journal_iterator) batch =
        journal_forwards(effort->journals, track->journal, first, last, err);
    /* The range is one batch, so this fetches all of it before the database is locked. */
    const struct entry *entry = journal_next(&batch);

    if (entry == NULL) {
        return batch.status;
    }
    db_begin(db);
    for (; entry != NULL; entry = journal_next(&batch)) {
        put_record(db, track, entry);
    }
    db_run(db, "UPDATE journals SET copied = max(copied, ?) WHERE id = ?", DB_NUMBER(last),
           DB_NUMBER(track->id));
    return db_end(db, err);
}

/* A sound record never changes, so only new and damaged ones are read. */
static enum status copy_new_records(const struct effort *effort, const struct track *track,
                                    struct error *err)
{
    struct db *db = effort->index->db;

    db_begin(db);
    json_auto_t *damaged = db_rows(db,
                                   "SELECT number FROM records INDEXED BY damaged"
                                   " WHERE journal = ? AND damage IS NOT NULL",
                                   DB_TEXT(track->journal));
    enum status status = db_end(db, err);
    for (size_t i = 0; status == ST_OK && i < json_array_size(damaged); i++) {
        int64_t number = audit_row_decode(json_array_get(damaged, i)).number;

        status = copy_records(effort, track, number, number, err);
    }
    for (int64_t done = track->copied; status == ST_OK && done < track->head.number;
         done += JOURNAL_BATCH_MAX) {
        int64_t last = done + JOURNAL_BATCH_MAX;

        status = copy_records(effort, track, done + 1,
                              last < track->head.number ? last : track->head.number, err);
    }
    return status;
}

static enum status refresh_journal(void *self, size_t place, struct error *err)
{
    const struct refresh *refresh = self;
    SCOPED(track) track = {0};
    enum status status = track_open(&refresh->effort, refresh->journals.items[place], &track, err);

    return status == ST_OK ? copy_new_records(&refresh->effort, &track, err) : status;
}

/* Stores may still have this journal of hints. Nothing writes it, and it records no action. */
#define OLD_RUN_QUEUE "system/run-queue"

static bool shows_system(const struct audit_query *query)
{
    return query->system != NULL && name_prefix(query->prefix).len == 0;
}

static bool is_shown(void *self, const char *state)
{
    const struct audit_query *query = self;

    if (state[0] == '\0') {
        return shows_system(query);
    }
    return (query->exact ? text_equals(query->prefix, state)
                         : name_prefix_covers(query->prefix, state)) &&
           query->may_see.passes(query->may_see.self, state);
}

/* A journal that the store has lost altogether is in no listing. */
static void add_remembered(struct journals *journals, json_t *states, struct strings *system)
{
    SCOPED(strings) known = {0};
    struct name state;

    journals_add_remembered(journals, &known);
    for (size_t i = 0; i < known.count; i++) {
        if (!journal_name_parse(known.items[i], &state)) {
            continue;
        }
        if (state.text[0] == '\0') {
            strings_add(system, span_of(known.items[i]));
        } else {
            json_object_set_new(states, state.text, json_null());
        }
    }
}

static enum status add_system_journals(struct index *index, struct strings *known,
                                       struct strings *journals, struct error *err)
{
    enum status status = ledger_system_journals(index->ledger, known, err);

    for (size_t i = 0; i < known->count; i++) {
        if (!strings_contain(journals, known->items[i]) &&
            !text_list_has(OLD_RUN_QUEUE "," ACCESS_JOURNAL, known->items[i])) {
            strings_add(journals, span_of(known->items[i]));
        }
    }
    return status;
}

/* A rewound journal is taken as the store has it. */
static struct refresh refresh_start(struct index *index)
{
    struct refresh refresh = {.effort = effort_start(index, FAILURES_RETRIED, 0)};

    refresh.effort.journals = journals_even_if_rewound(refresh.effort.journals);
    return refresh;
}

/* Adds the journals of changes that the query covers: those of no state, and those of the states
 * that are keys of `names` or are remembered. */
static enum status list_journals(struct refresh *refresh, const struct audit_query *query,
                                 json_t *names, struct error *err)
{
    static const char *const about_states[] = {WORKSPACES_JOURNAL, SAFEGUARDS_JOURNAL};
    SCOPED(strings) system = {0};
    enum status status = ST_OK;

    add_remembered(refresh->effort.journals, names, &system);
    if (shows_system(query)) {
        strings_add(&system, span_of(query->system));
        status = add_system_journals(refresh->effort.index, &system, &refresh->journals, err);
    }
    for (size_t i = 0; i < COUNT_OF(about_states); i++) {
        if (!strings_contain(&refresh->journals, about_states[i])) {
            strings_add(&refresh->journals, span_of(about_states[i]));
        }
    }
    /* The gaps of the access log are worked out from the indexed rewinds too. */
    if (query->with_accesses && !strings_contain(&refresh->journals, REWINDS_JOURNAL)) {
        strings_add(&refresh->journals, SPAN(REWINDS_JOURNAL));
    }
    for (void *at = json_object_iter(names); status == ST_OK && at != NULL;
         at = json_object_iter_next(names, at)) {
        struct name name;

        status = name_parse(json_object_iter_key(at), &name, err);
        if (status == ST_OK && is_shown((void *)query, name.text)) {
            strings_add(&refresh->journals, span_of(versions_of(&name).text));
            strings_add(&refresh->journals, span_of(events_of(&name).text));
            strings_add(&refresh->journals, span_of(runs_of(&name).text));
        }
    }
    return status;
}

static enum status refresh_changes(struct refresh *refresh, const struct audit_query *query,
                                   struct error *err)
{
    SCOPED_FREE char *prefix = span_dup(name_prefix(query->prefix));
    json_auto_t *names = NULL;
    enum status status = track_names(&refresh->effort, prefix, &names, err);

    if (status == ST_OK) {
        status = list_journals(refresh, query, names, err);
    }
    return status == ST_OK ? parallel_for(refresh->journals.count, refresh_journal, refresh, err)
                           : status;
}

/* Adds the journals that are rewound to `rewound`, unless that is NULL. */
static enum status refresh_all(struct index *index, const struct audit_query *query,
                               json_t *rewound, struct error *err)
{
    SCOPED(refresh) refresh = refresh_start(index);
    enum status status = refresh_changes(&refresh, query, err);

    if (status == ST_OK && query->with_accesses) {
        status = accesses_catch_up(&refresh.effort, query->filter.since_ms, err);
        strings_add(&refresh.journals, SPAN(ACCESS_JOURNAL));
    }
    strings_sort(&refresh.journals);
    for (size_t i = 0; rewound != NULL && i < refresh.journals.count; i++) {
        if (journal_is_known_rewound(refresh.effort.journals, refresh.journals.items[i])) {
            json_array_append_new(rewound, doc_string(refresh.journals.items[i]));
        }
    }
    return status;
}

static struct span take_field(const char **rest)
{
    struct span field = {*rest, strcspn(*rest, ".")};

    *rest += field.len + ((*rest)[field.len] == '.');
    return field;
}

static bool parse_cursor(const char *text, struct cursor *cursor)
{
    *cursor = (struct cursor){.time_ms = INT64_MAX, .journal = ""};
    if (text == NULL) {
        return true;
    }
    cursor->stamp = take_field(&text);
    if (!text_to_number(take_field(&text), INT64_MAX, &cursor->time_ms) ||
        !text_to_number(take_field(&text), INT64_MAX, &cursor->number)) {
        return false;
    }
    cursor->time_ms -= TIME_OFFSET_MS;
    cursor->journal = text;
    return text[0] != '\0';
}

/* Shows that this index served the page before, and so has been brought up to date for it. */
static struct sha256_hex stamp_of(struct index *index, const struct audit_query *query)
{
    SCOPED_FREE char *text =
        mem_printf("%" PRId64 "\n%s\n%s\n%d%d", db_epoch(index->db), query->caller,
                   query->prefix == NULL ? "" : query->prefix, query->with_accesses, query->exact);
    struct sha256_hex stamp = sha256_to_hex(sha256_of(span_of(text)));

    stamp.text[STAMP_LEN] = '\0';
    return stamp;
}

static bool is_wanted_kind(void *filter, const char *kind)
{
    return kind_named(span_of(kind)) != KIND_RUN_STEP && filter_takes_kind(filter, kind);
}

static bool has_wanted_context(void *filter, const char *record_text)
{
    json_auto_t *record =
        strstr(record_text, "\"context\"") == NULL ? NULL : doc_parse(span_of(record_text));

    return filter_takes_context(filter, record);
}

static bool has_wanted_name(void *self, const char *record_text)
{
    const struct filter *filter = self;
    json_auto_t *record =
        strstr(record_text, "\"actor_name\"") == NULL ? NULL : doc_parse(span_of(record_text));

    return filter_takes_actor(filter, authorship_decode(record));
}

/* A rename copies the history. A copy is listed only if no row that the query covers stands for the
 * same action already. */
#define WANTED_ROWS                                                                                \
    "SELECT journal, number, state, time, record, damage FROM records AS r"                        \
    " WHERE (?12 OR last_time IS NULL)"                                                            \
    " AND (kind IS NULL OR (ifnull(last_time, time) >= ?4 AND time < ?5))"                         \
    " AND CASE WHEN kind = 'gap' THEN ?13 ELSE passes(?8, state) AND (kind IS NULL"                \
    "  OR (passes(?6, kind) AND (?7 IS NULL OR actor = ?7"                                         \
    "   OR (actor GLOB 'oidc:*' AND passes(?14, record)))"                                         \
    "  AND (?10 OR passes(?11, record)))) END"                                                     \
    " AND (is_copy IS NOT 1 OR NOT EXISTS (SELECT 1 FROM records AS o"                             \
    "  WHERE o.time = r.time AND o.original = r.original AND passes(?8, o.state)"                  \
    "  AND (o.is_copy, o.journal) < (1, r.journal)))"

static const char page_of_timeline[] =
    WANTED_ROWS " AND (time, journal, number) < (?1, ?2, ?3)"
                " ORDER BY time DESC, journal DESC, number DESC LIMIT ?9";
static const char range_of_journal[] =
    WANTED_ROWS " AND journal = ?2 AND number BETWEEN ?1 AND ?3 ORDER BY number";

/* `sql` is one of those two, and the three values after it are its bounds. */
static json_t *select_rows(struct db *db, const struct audit_query *query, const char *sql,
                           int64_t first, const char *journal, int64_t number)
{
    const struct text_test shown = {is_shown, (void *)query};
    const struct text_test kinds = {is_wanted_kind, (void *)&query->filter};
    const struct text_test contexts = {has_wanted_context, (void *)&query->filter};
    const struct text_test names = {has_wanted_name, (void *)&query->filter};
    bool takes_any_context = query->filter.commit == NULL && query->filter.job == NULL;

    return db_rows(db, sql, DB_NUMBER(first), DB_TEXT(journal), DB_NUMBER(number),
                   DB_NUMBER(query->filter.since_ms), DB_NUMBER(query->filter.until_ms),
                   DB_TEST(&kinds), DB_TEXT(query->filter.actor), DB_TEST(&shown),
                   DB_NUMBER(query->rows_max + 1), DB_NUMBER(takes_any_context), DB_TEST(&contexts),
                   DB_NUMBER(query->with_accesses), DB_NUMBER(query->may_see_gaps),
                   DB_TEST(&names));
}

static enum status find_page(struct index *index, const void *self, json_t **reply,
                             struct error *err)
{
    const struct audit_query *query = self;
    struct sha256_hex stamp = stamp_of(index, query);
    json_auto_t *rewound = json_array();
    struct cursor cursor;

    if (!parse_cursor(query->after, &cursor)) {
        return error_set(err, ST_INVALID, "after must be the `next` of an earlier page");
    }
    enum status status = span_equals(cursor.stamp, span_of(stamp.text))
                             ? ST_OK
                             : refresh_all(index, query, rewound, err);
    if (status != ST_OK) {
        return status;
    }
    db_begin(index->db);
    json_t *rows = select_rows(index->db, query, page_of_timeline, cursor.time_ms, cursor.journal,
                               cursor.number);
    *reply = json_pack("{so sO}", "entries", rows, "rewound", rewound);
    if (json_array_remove(rows, (size_t)query->rows_max) == 0) {
        struct audit_row last = audit_row_decode(json_array_get(rows, (size_t)query->rows_max - 1));
        SCOPED_FREE char *next = mem_printf("%s.%" PRId64 ".%" PRId64 ".%s", stamp.text,
                                            last.time + TIME_OFFSET_MS, last.number, last.journal);

        doc_set_text(*reply, "next", next);
    }
    return db_end(index->db, err);
}

/* Reads and denials that fill the index must leave it again, to make room for search. The second
 * attempt has the room that those of earlier queries took. */
static enum status answer_within_room(struct index *index, index_attempt *attempt,
                                      const struct audit_query *query, json_t **reply,
                                      struct error *err)
{
    enum status status = ST_OK;

    for (int attempts = 0; attempts < 2; attempts++) {
        status = index_answer(index, attempt, query, reply, err);
        if (!query->with_accesses || status != ST_REFUSED || err->cause != CAUSE_TOO_LARGE) {
            break;
        }
        accesses_forget(index);
    }
    return status;
}

enum status audit_find(struct index *index, const struct audit_query *query, json_t **reply,
                       struct error *err)
{
    return answer_within_room(index, find_page, query, reply, err);
}

static enum status find_actors_and_kinds(struct index *index, const void *query, json_t **rows,
                                         struct error *err)
{
    const struct text_test shown = {is_shown, (void *)query};
    enum status status = refresh_all(index, query, NULL, err);

    if (status != ST_OK) {
        return status;
    }
    db_begin(index->db);
    *rows = db_rows(index->db,
                    "SELECT DISTINCT actor, kind, CASE WHEN actor GLOB 'oidc:*'"
                    "  THEN json_extract(record, '$.actor_name') END AS actor_name"
                    " FROM records WHERE passes(?, state) AND (? OR last_time IS NULL)",
                    DB_TEST(&shown), DB_NUMBER(((const struct audit_query *)query)->with_accesses));
    return db_end(index->db, err);
}

enum status audit_list_actors_and_kinds(struct index *index, const struct audit_query *query,
                                        json_t **rows, struct error *err)
{
    return answer_within_room(index, find_actors_and_kinds, query, rows, err);
}

/* NUMBER.HASH. An entry whose record cannot be read has no hash. */
static void set_position(json_t *object, const char *key, int64_t number, const char *hash)
{
    SCOPED_FREE char *position = mem_printf("%" PRId64 ".%s", number, hash);

    doc_set_text(object, key, position);
}

static enum status find_positions(struct index *index, const void *self, json_t **positions,
                                  struct error *err)
{
    const struct audit_query *query = self;
    SCOPED(refresh) refresh = refresh_start(index);
    SCOPED(track) accesses = {0};
    enum status status = refresh_changes(&refresh, query, err);

    if (status == ST_OK && query->with_accesses) {
        status = track_open(&refresh.effort, ACCESS_JOURNAL, &accesses, err);
        strings_add(&refresh.journals, SPAN(ACCESS_JOURNAL));
    }
    if (status != ST_OK) {
        return status;
    }
    *positions = json_object();
    db_begin(index->db);
    for (size_t i = 0; i < refresh.journals.count; i++) {
        const char *journal = refresh.journals.items[i];
        json_auto_t *rows = db_rows(index->db, "SELECT number, hash FROM journals WHERE name = ?",
                                    DB_TEXT(journal));
        const json_t *row = json_array_get(rows, 0);

        if (row != NULL) {
            set_position(*positions, journal, audit_row_decode(row).number,
                         field_get_text(row, "hash"));
        }
    }
    return db_end(index->db, err);
}

enum status audit_positions(struct index *index, const struct audit_query *query,
                            json_t **positions, struct error *err)
{
    return index_answer(index, find_positions, query, positions, err);
}

/* Opens the query's journal, with its changes in the index. */
static enum status open_followed(struct refresh *refresh, const struct audit_query *query,
                                 struct track *track, struct error *err)
{
    struct name state = {0};
    bool is_named = query->journal != NULL && journal_name_parse(query->journal, &state);
    struct audit_query narrowed = *query;
    json_auto_t *names = json_object();

    if (query->with_accesses && text_equals(query->journal, ACCESS_JOURNAL)) {
        return track_open(&refresh->effort, ACCESS_JOURNAL, track, err);
    }
    if (is_named && state.text[0] != '\0') {
        json_object_set_new(names, state.text, json_null());
        narrowed.system = NULL;
    }
    enum status status = list_journals(refresh, &narrowed, names, err);
    if (status != ST_OK) {
        return status;
    }
    if (!is_named || !strings_contain(&refresh->journals, query->journal)) {
        return error_set(err, ST_INVALID, "journal must be one that /v1/audit/positions lists");
    }
    status = track_open(&refresh->effort, query->journal, track, err);
    return status == ST_OK ? copy_new_records(&refresh->effort, track, err) : status;
}

/* The entries after the position, which are all of them if the journal no longer has that one. */
static enum status find_unseen(const struct effort *effort, const struct track *track,
                               const char *position, struct range *range, struct error *err)
{
    const char *hash = position != NULL ? position : "0.";
    int64_t number = 0;
    bool holds = false;

    if (!text_to_number(take_field(&hash), ENTRY_NUMBER_MAX, &number)) {
        return error_set(err, ST_INVALID, "after must be the `position` of an earlier answer");
    }
    enum status status = number == 0 ? ST_OK
                                     : track_holds(effort, track, number,
                                                   hash[0] == '\0' ? NULL : hash, &holds, err);
    *range = (struct range){holds ? number + 1 : 1, track->head.number};
    return status;
}

static enum status find_next(struct index *index, const void *self, json_t **reply,
                             struct error *err)
{
    const struct audit_query *query = self;
    bool of_accesses = text_equals(query->journal, ACCESS_JOURNAL);
    int64_t rows_each = of_accesses ? ACCESS_ROWS_MAX : 1;
    SCOPED(refresh) refresh = refresh_start(index);
    SCOPED(track) track = {0};
    SCOPED(entry) last = {0};
    struct range range = {0};
    enum status status = open_followed(&refresh, query, &track, err);

    if (status == ST_OK) {
        status = find_unseen(&refresh.effort, &track, query->after, &range, err);
    }
    if (status == ST_OK && of_accesses) {
        status = accesses_copy_some(&refresh.effort, &track, query->filter.since_ms, &range, err);
    } else if (range.last >= range.first + query->rows_max) {
        range.last = range.first + query->rows_max - 1;
    }
    if (status == ST_OK && range.last > 0) {
        status = journal_read(refresh.effort.journals, track.journal, range.last, &last, err);
    }
    if (status != ST_OK) {
        return status;
    }
    db_begin(index->db);
    *reply = json_pack("{so sb}", "entries",
                       select_rows(index->db, query, range_of_journal, range.first * rows_each,
                                   track.journal, (range.last + 1) * rows_each - 1),
                       "more", range.last < track.head.number);
    struct sha256_hex hash = sha256_to_hex(last.record_hash);
    set_position(*reply, "position", range.last, last.record != NULL ? hash.text : "");
    return db_end(index->db, err);
}

enum status audit_next(struct index *index, const struct audit_query *query, json_t **reply,
                       struct error *err)
{
    return answer_within_room(index, find_next, query, reply, err);
}
