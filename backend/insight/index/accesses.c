/* The rows of the access log, in the timeline's table. Row P of batch B has the number
 * B * ACCESS_ROWS_MAX + P there. Only the batches that a query reaches back to are indexed. */
#include "backend/insight/index/internal.h"
#include "backend/journal/ranges.h"
#include "backend/journal/rewinds.h"
#include "backend/ledger/access_log/records.h"
#include "backend/ledger/retention/prune_limits.h"
#include "base/parallel.h"
#include "base/units.h"

enum {
    /* A batch is stamped after its rows, so an older one has no later row. But the batches of
     * several nodes are in order only as far as their clocks agree. */
    CLOCKS_APART_MS = 60 * 60 * 1000,
    /* A row's text, its columns and its place in the timeline, for each byte of the text. */
    STORED_COPIES = 2,
    ROUND_BATCHES = 100,
    FOLLOWED_BATCHES = 10,
};

struct access_round {
    const struct effort *effort;
    const struct track *track;
    int64_t numbers[ROUND_BATCHES];
    size_t count;
    _Atomic bool is_full;
};

static void put_access_row(struct db *db, int64_t number, const json_t *json)
{
    struct access_row row = access_row_decode(json);
    SCOPED(buf) text = {0};
    int64_t time_ms = 0;
    int64_t last_ms = 0;

    units_parse_time(field_get_text(json, "time"), &time_ms);
    doc_dump(json, &text);
    db_run(db,
           "INSERT OR REPLACE INTO records (journal, number, state, time, last_time, kind, actor,"
           " actor_name, record, has_context) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 1)",
           DB_TEXT(ACCESS_JOURNAL), DB_NUMBER(number), DB_TEXT(row.state != NULL ? row.state : ""),
           DB_NUMBER(time_ms),
           DB_NUMBER(row.last_time != NULL && units_parse_time(row.last_time, &last_ms) ? last_ms
                                                                                        : time_ms),
           DB_TEXT(field_get_text(json, "kind")), DB_TEXT(row.by.actor), DB_TEXT(row.by.actor_name),
           DB_TEXT(text.data));
}

/* Nobody knows what the batch held, so it is a gap for every time. */
static void put_damaged_batch(struct db *db, const struct entry *batch, int64_t number,
                              const char *damage)
{
    int64_t time_ms = 0;

    units_parse_time(entry_fields_decode(batch->record).time, &time_ms);
    db_run(db,
           "INSERT OR REPLACE INTO records (journal, number, state, time, last_time, kind, damage)"
           " VALUES (?, ?, '', ?, ?, 'gap', ?)",
           DB_TEXT(ACCESS_JOURNAL), DB_NUMBER(number * ACCESS_ROWS_MAX), DB_NUMBER(time_ms),
           DB_NUMBER(INT64_MAX), DB_TEXT(damage));
}

static enum status copy_batch(void *self, size_t place, struct error *err)
{
    struct access_round *round = self;
    struct db *db = round->effort->index->db;
    int64_t number = round->numbers[place];
    SCOPED(entry) batch = {0};
    SCOPED_BODY *body = NULL;
    json_auto_t *document = NULL;
    enum status status =
        journal_read_stored(round->effort->journals, ACCESS_JOURNAL, number, &batch, &body, err);
    bool is_damaged =
        status == ST_DAMAGED || (status == ST_REFUSED && err->cause == CAUSE_KEY_MISSING);

    if (status == ST_OK && body != NULL) {
        status = body_parse(body, &document, err);
    }
    if (status != ST_OK && !is_damaged && entry_purge_note(&batch) == NULL) {
        return status;
    }
    const json_t *rows = json_object_get(document, "rows");
    db_begin(db);
    if (body != NULL && !db_has_room(db, STORED_COPIES * (size_t)body->size)) {
        round->is_full = true;
    } else if (is_damaged) {
        put_damaged_batch(db, &batch, number, err->message);
    } else {
        db_run(db, "DELETE FROM records WHERE journal = ? AND number = ?", DB_TEXT(ACCESS_JOURNAL),
               DB_NUMBER(number * ACCESS_ROWS_MAX));
        for (size_t i = 0; i < json_array_size(rows) && i < ACCESS_ROWS_MAX; i++) {
            put_access_row(db, number * ACCESS_ROWS_MAX + (int64_t)i, json_array_get(rows, i));
        }
        db_run(db, "INSERT OR IGNORE INTO access_batches VALUES (?, ?)",
               DB_NUMBER(round->track->id), DB_NUMBER(number));
    }
    return db_end(db, err);
}

/* Copies the batches of the range that are not indexed. Damaged ones never count as indexed. */
static enum status copy_missing(struct access_round *round, struct range range, struct error *err)
{
    struct db *db = round->effort->index->db;

    db_begin(db);
    json_auto_t *missing = db_rows(
        db,
        "WITH RECURSIVE wanted(number) AS (SELECT ?2 UNION ALL SELECT number + 1 FROM wanted"
        " WHERE number < ?3) SELECT number FROM wanted WHERE NOT EXISTS"
        " (SELECT 1 FROM access_batches b WHERE b.journal = ?1 AND b.number = wanted.number)",
        DB_NUMBER(round->track->id), DB_NUMBER(range.first), DB_NUMBER(range.last));
    enum status status = db_end(db, err);

    round->count = json_array_size(missing);
    for (size_t i = 0; i < round->count; i++) {
        round->numbers[i] = field_get_number(json_array_get(missing, i), "number");
    }
    return status == ST_OK ? parallel_for(round->count, copy_batch, round, err) : status;
}

/* Raises `range->first` past the batches that are older than `since_ms`. */
static enum status skip_older_batches(const struct effort *effort, int64_t since_ms,
                                      struct range *range, struct error *err)
{
    int64_t last = range->last;
    enum status status = ST_OK;

    while (status == ST_OK && since_ms > INT64_MIN + CLOCKS_APART_MS && range->first < last) {
        int64_t middle = range->first + (last - range->first) / 2;
        SCOPED(entry) batch = {0};
        int64_t time_ms = 0;

        status = journal_read(effort->journals, ACCESS_JOURNAL, middle, &batch, err);
        if (prune_arrival_of(&batch, &time_ms) && time_ms < since_ms - CLOCKS_APART_MS) {
            range->first = middle + 1;
        } else {
            last = middle;
        }
    }
    return status;
}

/* One gap takes the place of the rows that a prune has removed, or will. */
static void drop_expired_rows(struct db *db, const struct track *track)
{
    struct access_record head = access_record_decode(track->head.record);
    int64_t last_row = (head.pruned_to + 1) * ACCESS_ROWS_MAX - 1;
    json_auto_t *gap = access_row_encode(&(struct access_row){
        .kind = KIND_GAP,
        .by.time = head.pruned_until,
        .cause = GAP_EXPIRED,
        .message = "earlier reads and denials were removed, as access_log_retention says",
    });

    if (head.pruned_to > 0) {
        db_run(db, "DELETE FROM records WHERE journal = ? AND number <= ?", DB_TEXT(ACCESS_JOURNAL),
               DB_NUMBER(last_row));
        db_run(db, "DELETE FROM access_batches WHERE journal = ? AND number <= ?",
               DB_NUMBER(track->id), DB_NUMBER(head.pruned_to));
        put_access_row(db, last_row, gap);
        /* The gap has no start, so a query for any earlier time must find it. */
        db_run(db, "UPDATE records SET time = 0 WHERE journal = ? AND number = ?",
               DB_TEXT(ACCESS_JOURNAL), DB_NUMBER(last_row));
    }
}

/* A node records the gap of a dead one. A command with --store cannot, and so works it out. */
static void put_unrecorded_gaps(struct index *index, const struct track *track)
{
    int64_t number = (track->head.number + 1) * ACCESS_ROWS_MAX;
    int64_t now_ms = clock_wall_ms(index->clock);
    const char *id = NULL;
    json_t *node = NULL;

    json_object_foreach ((json_t *)access_record_decode(track->head.record).busy, id, node) {
        json_auto_t *gap = access_gap_of_node(busy_node_decode(node), now_ms);

        if (now_ms > busy_node_decode(node).due_ms) {
            put_access_row(index->db, number++, gap);
        }
    }
}

/* The batches after `head` were lost, which was on record at `found_ms`. */
static enum status put_rewind_gap(const struct effort *effort, int64_t head, int64_t found_ms,
                                  struct error *err)
{
    SCOPED(entry) last_kept = {0};
    int64_t from_ms = 0;
    enum status status =
        head > 0 ? journal_read(effort->journals, ACCESS_JOURNAL, head, &last_kept, err) : ST_OK;

    if (status != ST_OK) {
        return status;
    }
    prune_arrival_of(&last_kept, &from_ms);
    struct units_text from = units_time(from_ms);
    struct units_text found = units_time(found_ms);
    json_auto_t *gap = access_row_encode(&(struct access_row){
        .kind = KIND_GAP,
        .by.time = from.text,
        .last_time = found.text,
        .cause = GAP_REWOUND,
        .message = "the store went back in time, and lost reads and denials after this time",
    });

    db_begin(effort->index->db);
    /* The last place in the batch is that of the gap for expired rows. */
    put_access_row(effort->index->db, (head + 1) * ACCESS_ROWS_MAX - 2, gap);
    return db_end(effort->index->db, err);
}

/* A loss is named by the record of a rewind, by that of its acceptance, or by both. */
static enum status put_rewind_gaps(const struct effort *effort, const struct track *track,
                                   struct error *err)
{
    struct db *db = effort->index->db;

    db_begin(db);
    json_auto_t *losses =
        db_rows(db,
                "WITH rewinds AS (SELECT time, " RECORD_TEXT " AS record FROM records r"
                "  WHERE journal = ?1)"
                " SELECT head, max(time) AS time FROM (SELECT time, json_extract(record, '$.head')"
                "  AS head FROM rewinds WHERE json_extract(record, '$.of_journal') = ?2"
                " UNION ALL SELECT time, json_extract(loss.value, '$[1]')"
                "  FROM rewinds, json_each(record, '$.losses') AS loss"
                "  WHERE json_extract(loss.value, '$[0]') = ?2)"
                " WHERE head BETWEEN ?3 AND ?4 GROUP BY head",
                DB_TEXT(REWINDS_JOURNAL), DB_TEXT(ACCESS_JOURNAL),
                DB_NUMBER(access_record_decode(track->head.record).pruned_to),
                DB_NUMBER(track->head.number));
    enum status status = db_end(db, err);

    for (size_t i = 0; status == ST_OK && i < json_array_size(losses); i++) {
        const json_t *loss = json_array_get(losses, i);

        status = put_rewind_gap(effort, field_get_number(loss, "head"),
                                field_get_number(loss, "time"), err);
    }
    return status;
}

void accesses_forget(struct index *index)
{
    struct error ignored; /* An index that fails is emptied. */

    db_begin(index->db);
    db_run(index->db, "DELETE FROM records WHERE journal = ?", DB_TEXT(ACCESS_JOURNAL));
    db_run(index->db, "DELETE FROM access_batches WHERE number > ?", DB_NUMBER(0));
    db_new_epoch(index->db);
    db_end(index->db, &ignored);
}

static enum status refuse_too_many(struct error *err)
{
    return error_refuse(
        err, CAUSE_TOO_LARGE,
        "the reads and denials of that time do not fit into this node's index, "
        "which is in memory. Give a later --since, or run the command with --store");
}

enum status accesses_check_few_left(const struct effort *effort, struct error *err)
{
    struct db *db = effort->index->db;
    SCOPED(track) track = {0};
    enum status status = track_open(effort, ACCESS_JOURNAL, &track, err);
    int64_t pruned_to = access_record_decode(track.head.record).pruned_to;

    if (status != ST_OK) {
        return status;
    }
    db_begin(db);
    int64_t indexed =
        db_number(db, "SELECT count(*) FROM access_batches WHERE journal = ? AND number > ?",
                  DB_NUMBER(track.id), DB_NUMBER(pruned_to));
    status = db_end(db, err);
    return status == ST_OK && track.head.number - pruned_to - indexed > ROUND_BATCHES
               ? error_refuse(err, CAUSE_TOO_LARGE, "there are too many reads and denials")
               : status;
}

enum status accesses_catch_up(const struct effort *effort, int64_t since_ms, struct error *err)
{
    struct index *index = effort->index;
    SCOPED(track) track = {0};
    struct access_round round = {.effort = effort, .track = &track};
    enum status status = track_open(effort, ACCESS_JOURNAL, &track, err);
    struct range range = {access_record_decode(track.head.record).pruned_to + 1, track.head.number};

    if (status == ST_OK) {
        status = skip_older_batches(effort, since_ms, &range, err);
    }
    for (int64_t first = range.first; status == ST_OK && !round.is_full && first <= range.last;
         first += ROUND_BATCHES) {
        int64_t last = first + ROUND_BATCHES - 1;

        status =
            copy_missing(&round, (struct range){first, last < range.last ? last : range.last}, err);
    }
    if (status != ST_OK || round.is_full) {
        return status != ST_OK ? status : refuse_too_many(err);
    }
    db_begin(index->db);
    drop_expired_rows(index->db, &track);
    if (ledger_options_of(index->ledger)->locks == NULL) {
        put_unrecorded_gaps(index, &track);
    }
    status = db_end(index->db, err);
    return status == ST_OK ? put_rewind_gaps(effort, &track, err) : status;
}

enum status accesses_copy_some(const struct effort *effort, const struct track *track,
                               int64_t since_ms, struct range *range, struct error *err)
{
    struct access_round round = {.effort = effort, .track = track};
    int64_t first_kept = access_record_decode(track->head.record).pruned_to + 1;
    struct range some = {range->first > first_kept ? range->first : first_kept, range->last};
    enum status status = skip_older_batches(effort, since_ms, &some, err);

    if (some.last >= some.first + FOLLOWED_BATCHES) {
        some.last = some.first + FOLLOWED_BATCHES - 1;
    }
    if (status == ST_OK && some.first <= some.last) {
        status = copy_missing(&round, some, err);
    }
    if (status != ST_OK || round.is_full) {
        return status != ST_OK ? status : refuse_too_many(err);
    }
    range->last = some.last;
    db_begin(effort->index->db);
    drop_expired_rows(effort->index->db, track);
    status = db_end(effort->index->db, err);
    return status == ST_OK ? put_rewind_gaps(effort, track, err) : status;
}
