#include "backend/insight/index/audit.h"

#include <inttypes.h>
#include <string.h>

#include "backend/insight/index/internal.h"
#include "backend/journal/accept.h"
#include "backend/journal/iterator.h"
#include "backend/journal/rewinds.h"
#include "backend/ledger/integrity.h"
#include "backend/ledger/read.h"
#include "backend/ledger/records/authorship.h"
#include "backend/ledger/recover/import.h"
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
static enum status refresh_journal(void *self, size_t place, struct error *err)
{
    const struct refresh *refresh = self;
    struct db *db = refresh->effort.index->db;
    SCOPED(track) track = {0};
    enum status status = track_open(&refresh->effort, refresh->journals.items[place], &track, err);

    if (status != ST_OK) {
        return status;
    }
    db_begin(db);
    json_auto_t *damaged = db_rows(db,
                                   "SELECT number FROM records INDEXED BY damaged"
                                   " WHERE journal = ? AND damage IS NOT NULL",
                                   DB_TEXT(track.journal));
    status = db_end(db, err);
    for (size_t i = 0; status == ST_OK && i < json_array_size(damaged); i++) {
        int64_t number = audit_row_decode(json_array_get(damaged, i)).number;

        status = copy_records(&refresh->effort, &track, number, number, err);
    }
    for (int64_t done = track.copied; status == ST_OK && done < track.head.number;
         done += JOURNAL_BATCH_MAX) {
        int64_t last = done + JOURNAL_BATCH_MAX;

        status = copy_records(&refresh->effort, &track, done + 1,
                              last < track.head.number ? last : track.head.number, err);
    }
    return status;
}

/* Stores may still have this journal of hints. Nothing writes it, and it records no action. */
#define OLD_RUN_QUEUE "system/run-queue"

static bool shows_system(const struct audit_query *query)
{
    return query->system != NULL && span_of(query->prefix).len == 0;
}

static bool is_shown(void *self, const char *state)
{
    const struct audit_query *query = self;

    if (state[0] == '\0') {
        return shows_system(query);
    }
    return span_starts_with(span_of(state), query->prefix == NULL ? "" : query->prefix) &&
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

/* A rewound journal is taken as the store has it, and added to `rewound` unless that is NULL. */
static enum status refresh_all(struct index *index, const struct audit_query *query,
                               json_t *rewound, struct error *err)
{
    static const char *const about_states[] = {WORKSPACES_JOURNAL, SAFEGUARDS_JOURNAL};
    SCOPED(refresh) refresh = {.effort = effort_start(index, FAILURES_RETRIED, 0)};
    SCOPED(strings) system = {0};
    json_auto_t *names = NULL;
    enum status status = track_names(&refresh.effort, query->prefix, &names, err);

    if (status != ST_OK) {
        return status;
    }
    refresh.effort.journals = journals_even_if_rewound(refresh.effort.journals);
    add_remembered(refresh.effort.journals, names, &system);
    if (shows_system(query)) {
        strings_add(&system, span_of(query->system));
        status = add_system_journals(index, &system, &refresh.journals, err);
    }
    for (size_t i = 0; i < COUNT_OF(about_states); i++) {
        if (!strings_contain(&refresh.journals, about_states[i])) {
            strings_add(&refresh.journals, span_of(about_states[i]));
        }
    }
    /* The gaps of the access log are worked out from the indexed rewinds too. */
    if (query->with_accesses && !strings_contain(&refresh.journals, REWINDS_JOURNAL)) {
        strings_add(&refresh.journals, SPAN(REWINDS_JOURNAL));
    }
    for (void *at = json_object_iter(names); status == ST_OK && at != NULL;
         at = json_object_iter_next(names, at)) {
        struct name name;

        status = name_parse(json_object_iter_key(at), &name, err);
        if (status == ST_OK && is_shown((void *)query, name.text)) {
            strings_add(&refresh.journals, span_of(versions_of(&name).text));
            strings_add(&refresh.journals, span_of(events_of(&name).text));
            strings_add(&refresh.journals, span_of(runs_of(&name).text));
        }
    }
    if (status == ST_OK) {
        status = parallel_for(refresh.journals.count, refresh_journal, &refresh, err);
    }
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
        mem_printf("%" PRId64 "\n%s\n%s\n%d", db_epoch(index->db), query->caller,
                   query->prefix == NULL ? "" : query->prefix, query->with_accesses);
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
static json_t *select_page(struct db *db, const struct audit_query *query,
                           const struct cursor *cursor)
{
    const struct text_test shown = {is_shown, (void *)query};
    const struct text_test kinds = {is_wanted_kind, (void *)&query->filter};
    const struct text_test contexts = {has_wanted_context, (void *)&query->filter};
    const struct text_test names = {has_wanted_name, (void *)&query->filter};
    bool takes_any_context = query->filter.commit == NULL && query->filter.job == NULL;

    return db_rows(db,
                   "SELECT journal, number, state, time, record, damage FROM records AS r"
                   " WHERE (time, journal, number) < (?1, ?2, ?3) AND (?12 OR last_time IS NULL)"
                   " AND (kind IS NULL OR (ifnull(last_time, time) >= ?4 AND time < ?5))"
                   " AND CASE WHEN kind = 'gap' THEN ?13 ELSE passes(?8, state) AND (kind IS NULL"
                   "  OR (passes(?6, kind) AND (?7 IS NULL OR actor = ?7"
                   "   OR (actor GLOB 'oidc:*' AND passes(?14, record)))"
                   "  AND (?10 OR passes(?11, record)))) END"
                   " AND (is_copy IS NOT 1 OR NOT EXISTS (SELECT 1 FROM records AS o"
                   "  WHERE o.time = r.time AND o.original = r.original AND passes(?8, o.state)"
                   "  AND (o.is_copy, o.journal) < (1, r.journal)))"
                   " ORDER BY time DESC, journal DESC, number DESC LIMIT ?9",
                   DB_NUMBER(cursor->time_ms), DB_TEXT(cursor->journal), DB_NUMBER(cursor->number),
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
    json_t *rows = select_page(index->db, query, &cursor);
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
