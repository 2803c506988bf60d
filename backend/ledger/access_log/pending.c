#include "backend/ledger/access_log/pending.h"

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"

enum {
    HOUR_MS = 60 * 60 * 1000,
    ROW_OVERHEAD_BYTES = 1024,
    /* Further actors get no detailed rows in that hour. */
    DETAILED_ACTORS_MAX = 10000,
    /* Further actors share one gap. */
    GAP_ACTORS_MAX = 1000,
};

void pending_rows_release(struct pending_rows *pending)
{
    json_decref(pending->rows);
    json_decref(pending->detailed);
    *pending = (struct pending_rows){0};
}

size_t pending_rows_count(const struct pending_rows *pending)
{
    return json_object_size(pending->rows);
}

static char *key_of_row(struct access_row row)
{
    json_auto_t *encoded = access_row_encode(&row);
    struct buf key = {0};

    doc_dump(encoded, &key);
    return buf_detach(&key);
}

static void insert_row(struct pending_rows *pending, const char *key, struct access_row row,
                       const char *time)
{
    json_t *encoded = access_row_encode(&row);
    SCOPED(buf) text = {0};

    doc_dump(encoded, &text);
    pending->bytes += ROW_OVERHEAD_BYTES + span_of(key).len + text.len;
    field_put_text(encoded, "time", time);
    field_put_number(encoded, "count", 1);
    json_object_set_new(pending->rows, key, encoded);
}

/* False if there is no such row yet. */
static bool count_repeat(struct pending_rows *pending, const char *key, const char *time)
{
    json_t *row = json_object_get(pending->rows, key);

    if (row != NULL) {
        field_put_number(row, "count", access_row_decode(row).count + 1);
        field_put_text(row, "last_time", time);
    }
    return row != NULL;
}

static bool take_detailed_allowance(struct pending_rows *pending, const struct access_row *row)
{
    SCOPED_FREE char *key =
        key_of_row((struct access_row){.kind = row->kind, .by.actor = row->by.actor});
    int64_t used = field_get_number(pending->detailed, key);

    if (used >= ACCESS_DETAILED_PER_HOUR ||
        (used == 0 && json_object_size(pending->detailed) >= DETAILED_ACTORS_MAX)) {
        return false;
    }
    field_put_number(pending->detailed, key, used + 1);
    return true;
}

/* A merged row keeps the first request's details, but its versions span those of all. */
static void widen_merged_row(json_t *row, int64_t version)
{
    struct access_row so_far = access_row_decode(row);
    int64_t last = so_far.last_version > so_far.version ? so_far.last_version : so_far.version;
    int64_t first = so_far.version == 0 || version < so_far.version ? version : so_far.version;

    field_put_flag(row, "merged", true);
    if (version != 0) {
        last = version > last ? version : last;
        field_put_number(row, "version", first);
        field_put_number_or_zero(row, "last_version", last > first ? last : 0);
    }
}

/* False if it needs a new row, for which there is no room. */
static bool add_merged(struct pending_rows *pending, struct access_row row, const char *time)
{
    if (row.kind == KIND_DENIED) {
        row = (struct access_row){.kind = row.kind, .by = row.by, .way = row.way, .merged = true};
    }
    SCOPED_FREE char *key = key_of_row((struct access_row){.kind = row.kind,
                                                           .by.actor = row.by.actor,
                                                           .state = row.state,
                                                           .what = row.what,
                                                           .merged = true});

    if (count_repeat(pending, key, time)) {
        widen_merged_row(json_object_get(pending->rows, key), row.version);
        return true;
    }
    if (pending->bytes >= ACCESS_PENDING_MAX_BYTES) {
        return false;
    }
    row.by.context = context_decode(NULL);
    insert_row(pending, key, row, time);
    return true;
}

static void add_dropped(struct pending_rows *pending, const char *actor, const char *time)
{
    struct access_row gap = {
        .kind = KIND_GAP,
        .by.actor = pending->gaps < GAP_ACTORS_MAX ? actor : NULL,
        .cause = GAP_DROPPED,
        .message = "a node could not write to the store and had no more room, so it dropped reads "
                   "or denials",
    };
    SCOPED_FREE char *key = key_of_row(gap);

    if (!count_repeat(pending, key, time)) {
        insert_row(pending, key, gap, time);
        pending->gaps++;
    }
}

void pending_rows_add(struct pending_rows *pending, struct access_row row, int64_t wall_ms,
                      int64_t steady_ms)
{
    struct units_text time = units_time(wall_ms);
    SCOPED_FREE char *key = key_of_row(row);

    if (pending->rows == NULL) {
        pending->rows = json_object();
    }
    if (pending->detailed == NULL || pending->hour != steady_ms / HOUR_MS) {
        json_decref(pending->detailed);
        pending->detailed = json_object();
        pending->hour = steady_ms / HOUR_MS;
    }
    if (count_repeat(pending, key, time.text)) {
        return;
    }
    if (pending->bytes < ACCESS_PENDING_MAX_BYTES && take_detailed_allowance(pending, &row)) {
        insert_row(pending, key, row, time.text);
    } else if (!add_merged(pending, row, time.text)) {
        add_dropped(pending, row.by.actor, time.text);
    }
}

json_t *pending_rows_take(struct pending_rows *pending)
{
    json_t *list = json_array();
    const char *key = NULL;
    json_t *row = NULL;

    json_object_foreach (pending->rows, key, row) {
        json_array_append(list, row);
    }
    json_object_clear(pending->rows);
    pending->bytes = 0;
    pending->gaps = 0;
    return list;
}
