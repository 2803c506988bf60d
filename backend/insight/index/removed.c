/* Drops what the index knows from versions that were purged or pruned, through whichever node. It
 * is then as if it had never read them: they are gaps, and their successors are compared anew. */
#include "backend/insight/index/internal.h"
#include "backend/journal/iterator.h"
#include "backend/journal/order_search.h"

static void mark_removed(struct db *db, const struct track *track, const json_t *ranges)
{
    for (size_t i = 0; i < json_array_size(ranges); i++) {
        struct range range = ranges_at(ranges, i);

        db_run(db,
               "WITH RECURSIVE removed (n) AS (SELECT ?2 UNION ALL SELECT n + 1 FROM removed"
               "  WHERE n < ?3) INSERT OR REPLACE INTO versions (journal, number, gap)"
               " SELECT ?1, n, 'purged' FROM removed",
               DB_NUMBER(track->id), DB_NUMBER(range.first), DB_NUMBER(range.last));
    }
}

/* The versions of a journal (?1) that are gone. */
#define REMOVED "(SELECT number FROM versions WHERE journal = ?1 AND gap = 'purged')"

static void drop_derived_rows(struct db *db, const struct track *track)
{
    struct db_value id = DB_NUMBER(track->id);

    db_run(db,
           "UPDATE journals SET compared = min(compared, ifnull((SELECT min(number) - 1 FROM"
           " versions WHERE journal = ?1 AND base IN " REMOVED "), compared)) WHERE id = ?1",
           id);
    db_run(db, "DELETE FROM versions WHERE journal = ?1 AND base IN " REMOVED, id);
    db_run(db,
           "DELETE FROM net_changes WHERE journal = ?1 AND (base IN " REMOVED
           " OR number IN " REMOVED ")",
           id);
    db_run(db,
           "DELETE FROM changes WHERE journal = ?1 AND number NOT IN"
           " (SELECT number FROM versions WHERE journal = ?1 AND gap IS NOT 'purged')",
           id);
    db_run(db,
           "DELETE FROM gone WHERE journal = ?1 AND number NOT IN"
           " (SELECT number FROM versions WHERE journal = ?1 AND gap IS NOT 'purged')",
           id);
    db_run(db,
           "DELETE FROM addresses WHERE journal = ?1 AND NOT EXISTS"
           " (SELECT 1 FROM changes WHERE journal = ?1 AND filed = addresses.address)",
           id);
}

/* Adds the ranges of versions that `event` removed, unless others have taken their numbers. */
static enum status add_removed(const struct effort *effort, const struct track *track,
                               const struct entry *event, json_t *ranges, struct error *err)
{
    json_auto_t *targets = order_targets(event);
    json_t *versions = json_object_get(targets, track->journal);
    int64_t last = ranges_at(versions, json_array_size(versions) - 1).last;
    SCOPED(entry) version = {0};

    if (last < 1 || last > track->head.number) {
        return ST_OK;
    }
    enum status status = journal_read(effort->journals, track->journal, last, &version, err);
    if (version.damage != NULL || order_covers(event, &version)) {
        json_array_extend(ranges, versions);
    }
    return status;
}

/* Takes in the events after the last one that the track has seen, up to `newest`. */
static enum status apply_orders(const struct effort *effort, struct track *track, int64_t newest,
                                struct error *err)
{
    struct db *db = effort->index->db;
    SCOPED(journal_iterator) events =
        journal_forwards(effort->journals, events_of(&track->state).text,
                         newest < track->removals ? 1 : track->removals + 1, newest, err);
    json_auto_t *ranges = json_array();
    bool has_arrived = false;
    enum status status = ST_OK;

    for (const struct entry *event; status == ST_OK && (event = journal_next(&events)) != NULL;) {
        /* A rename has brought the state here, perhaps back with bodies that were gone. */
        if (kind_of(event->record) == KIND_CONTENT_MOVED &&
            entry_fields_decode(event->record).copy_of != NULL) {
            has_arrived = true;
            json_array_clear(ranges);
        }
        status = add_removed(effort, track, event, ranges, err);
    }
    if (status != ST_OK || events.status != ST_OK) {
        return status != ST_OK ? status : events.status;
    }
    db_begin(db);
    if (has_arrived) {
        db_run(db, "DELETE FROM versions WHERE journal = ?", DB_NUMBER(track->id));
        db_run(db, "UPDATE journals SET compared = 0 WHERE id = ?", DB_NUMBER(track->id));
        drop_derived_rows(db, track);
    }
    if (json_array_size(ranges) > 0) {
        mark_removed(db, track, ranges);
        drop_derived_rows(db, track);
        db_need_scrub(db);
    }
    json_auto_t *rows =
        db_rows(db, "UPDATE journals SET removals = ? WHERE id = ? RETURNING compared",
                DB_NUMBER(newest), DB_NUMBER(track->id));
    track->removals = newest;
    track->compared = doc_number(json_array_get(rows, 0), "compared", 0);
    return db_end(db, err);
}

static enum status read_newest_order(const struct effort *effort, const struct name *name,
                                     int64_t *newest, struct error *err)
{
    SCOPED(orders) orders = {0};
    enum status status = orders_read(effort->journals, events_of(name).text, NULL, &orders, err);

    *newest = orders_newest(&orders)->number;
    return status;
}

/* The head is read after the order, so it is above every version that the order names. */
static enum status open_as_of(const struct effort *effort, const struct name *name, int64_t newest,
                              struct track *track, struct error *err)
{
    enum status status = track_open_versions(effort, name->text, track, err);

    return status == ST_OK && track->id != 0 && newest != track->removals
               ? apply_orders(effort, track, newest, err)
               : status;
}

enum status removed_open_versions(const struct effort *effort, const struct name *name,
                                  struct track *track, struct error *err)
{
    int64_t newest = 0;
    enum status status = read_newest_order(effort, name, &newest, err);

    return status == ST_OK ? open_as_of(effort, name, newest, track, err) : status;
}

/* Asks the store nothing if the index is up to `newest`, or has nothing of the state. */
static enum status drop_up_to(const struct effort *effort, const struct name *name, int64_t newest,
                              bool *dropped, struct error *err)
{
    struct db *db = effort->index->db;
    SCOPED(track) track = {0};

    db_begin(db);
    json_auto_t *behind = db_rows(db, "SELECT 1 FROM journals WHERE name = ? AND removals < ?",
                                  DB_TEXT(versions_of(name).text), DB_NUMBER(newest));
    enum status status = db_end(db, err);

    *dropped = json_array_size(behind) > 0;
    return status == ST_OK && *dropped ? open_as_of(effort, name, newest, &track, err) : status;
}

enum status removed_drop(const struct effort *effort, const struct name *name, bool *dropped,
                         struct error *err)
{
    int64_t newest = 0;
    enum status status = read_newest_order(effort, name, &newest, err);

    return status == ST_OK ? drop_up_to(effort, name, newest, dropped, err) : status;
}

void removed_drop_up_to(const struct effort *effort, const struct name *name, int64_t event)
{
    bool dropped = false;
    struct error ignored;

    drop_up_to(effort, name, event, &dropped, &ignored);
}

void removed_drop_recorded(const struct effort *effort)
{
    struct db *db = effort->index->db;
    struct error ignored;

    db_begin(db);
    json_auto_t *rows = db_query(
        db,
        "SELECT j.state, max(r.number) AS number FROM journals j"
        " CROSS JOIN records r ON r.journal = substr(j.name, 1, length(j.name) - 8) || 'events'"
        " WHERE r.number > j.removals AND kind IN ('purge', 'prune', 'content_moved')"
        " GROUP BY j.state",
        NULL, 0);
    db_end(db, &ignored);
    for (size_t i = 0; i < json_array_size(rows) && !effort_is_over(effort); i++) {
        struct indexed_head row = indexed_head_decode(json_array_get(rows, i));
        struct name name;

        if (name_parse(row.state, &name, &ignored) == ST_OK) {
            removed_drop_up_to(effort, &name, row.number);
        }
    }
}
