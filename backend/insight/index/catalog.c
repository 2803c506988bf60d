/* The instances of each state's newest version, for search. */
#include "backend/insight/index/internal.h"
#include "base/parallel.h"
#include "base/text.h"

enum {
    LARGE_STATE_BYTES = 1024 * 1024
};

struct round {
    const struct effort *effort;
    struct strings names;
    bool *done;
};

static struct db_value unless_empty(const char *text)
{
    return DB_TEXT(text[0] == '\0' ? NULL : text);
}

/* Damage may have been mended since. */
static bool is_current(struct db *db, const struct track *track)
{
    json_auto_t *rows = db_rows(db,
                                "SELECT 1 FROM catalog WHERE state = ?1 AND"
                                " (version > ?2 OR (version = ?2 AND gap IS NOT 'damaged'))",
                                DB_TEXT(track->state.text), DB_NUMBER(track->head.number));

    return json_array_size(rows) > 0;
}

static void replace_rows(struct db *db, const char *state, const struct snapshot *head)
{
    db_run(db, "DELETE FROM resources WHERE state = ?", DB_TEXT(state));
    for (size_t i = 0; i < head->inventory.count; i++) {
        const struct item *item = &head->inventory.items[i];

        if (item->kind != ITEM_OUTPUT) {
            db_run(db, "INSERT OR IGNORE INTO resources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   DB_TEXT(state), DB_TEXT(item->address),
                   DB_TEXT(item->kind == ITEM_MANAGED ? "managed" : "data"),
                   DB_TEXT(item->resource->type), unless_empty(item->resource->module),
                   unless_empty(item->resource->provider), unless_empty(item->id),
                   unless_empty(item->arn), unless_empty(item->name));
        }
    }
    db_run(db,
           "INSERT OR REPLACE INTO catalog SELECT ?1, ?2, ?3,"
           " lower(printf('%s %s', group_concat(address), group_concat(DISTINCT provider))),"
           " lower(printf('%s %s %s', group_concat(id), group_concat(arn), group_concat(name)))"
           " FROM resources WHERE state = ?1",
           DB_TEXT(state), DB_NUMBER(head->number), DB_TEXT(head->gap));
}

enum status catalog_put(struct index *index, const struct track *track, const struct snapshot *head,
                        struct error *err)
{
    db_begin(index->db);
    json_auto_t *tracked =
        db_rows(index->db, "SELECT 1 FROM journals WHERE id = ?", DB_NUMBER(track->id));

    if (json_array_size(tracked) > 0 && !is_current(index->db, track)) {
        replace_rows(index->db, track->state.text, head);
    }
    return db_end(index->db, err);
}

static enum status take_head(const struct effort *effort, const struct track *track,
                             struct error *err)
{
    SCOPED(snapshot) head = {0};
    enum status status = snapshot_read(effort, track, track->head.number, &head, err);

    return status == ST_OK ? catalog_put(effort->index, track, &head, err) : status;
}

static enum status refresh(const struct effort *effort, const char *name, struct error *err)
{
    struct index *index = effort->index;
    SCOPED(track) track = {0};
    enum status status = track_open_versions(effort, name, &track, err);

    if (status != ST_OK || track.head.number == 0) {
        return status;
    }
    if (track.compared < track.head.number) {
        backlog_add(index, index->uncompared, name);
    }
    db_begin(index->db);
    bool current = is_current(index->db, &track);
    status = db_end(index->db, err);
    if (status != ST_OK || current) {
        return status;
    }
    if (effort_passes_over(effort, &track)) {
        return error_set(err, ST_UNAVAILABLE, "it is left to a search");
    }
    if (!effort->unasked || doc_number(track.head.record, "size", 0) < LARGE_STATE_BYTES) {
        return take_head(effort, &track, err);
    }
    pthread_mutex_lock(&index->splitting);
    status = take_head(effort, &track, err);
    pthread_mutex_unlock(&index->splitting);
    return status;
}

/* One state's failure must not keep the others from being searched. */
static enum status refresh_one(void *self, size_t place, struct error *err)
{
    struct round *round = self;

    round->done[place] = !effort_is_over(round->effort) &&
                         refresh(round->effort, round->names.items[place], err) == ST_OK;
    return ST_OK;
}

void catalog_catch_up(const struct effort *effort, json_t *names, json_t *left)
{
    struct index *index = effort->index;
    SCOPED_FREE bool *done = mem_alloc(json_object_size(names) + 1);
    json_auto_t *backlog = backlog_copy(index, index->uncatalogued);
    struct round round = {.effort = effort, .done = done};
    struct error err;

    for (void *at = json_object_iter(names); at != NULL; at = json_object_iter_next(names, at)) {
        strings_add(&round.names, span_of(json_object_iter_key(at)));
    }
    parallel_for(round.names.count, refresh_one, &round, &err);
    for (size_t i = 0; i < round.names.count; i++) {
        if (done[i]) {
            backlog_remove(index, index->uncatalogued, backlog, round.names.items[i]);
        } else {
            backlog_add(index, index->uncatalogued, round.names.items[i]);
            json_array_append_new(left, doc_string(round.names.items[i]));
        }
    }
    strings_release(&round.names);
}
