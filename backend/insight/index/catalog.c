/* The instances of each state's newest version, for search. */
#include "backend/insight/index/internal.h"
#include "backend/ledger/records/version.h"
#include "backend/tfstate/identity.h"
#include "base/parallel.h"
#include "base/text.h"

enum {
    LARGE_STATE_BYTES = 1024 * 1024,
    /* The rows, their index, and their text once more in the catalog. */
    STORED_COPIES = 3,
};

enum progress {
    PROGRESS_FAILED,
    PROGRESS_DEFERRED, /* To a pass that takes one state at a time, so each has all the memory. */
    PROGRESS_DONE,
};

struct round {
    const struct effort *effort;
    struct strings names;
    enum progress *progress;
    bool is_parallel;
};

struct db_value column_unless_empty(const char *text)
{
    return DB_TEXT(text[0] == '\0' ? NULL : text);
}

struct db_value column_unless_secret(struct secrets *secrets, const char *text)
{
    return column_unless_empty(secrets_occur_in(secrets, span_of(text)) ? "" : text);
}

static void insert_resource(struct db *db, const char *state, const struct item *item,
                            struct secrets *secrets)
{
    SCOPED_FREE char *address = secrets_hide_keys(secrets, item->address);
    SCOPED_FREE char *module = secrets_hide_keys(secrets, item->resource->module);
    struct db_value id = column_unless_secret(secrets, item->id);
    struct sha256_hex object;
    bool is_identified = id.text != NULL && identity_of(item, true, &object);

    db_run(db, "INSERT OR IGNORE INTO resources VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           DB_TEXT(state), DB_TEXT(address),
           DB_TEXT(item->kind == ITEM_MANAGED ? "managed" : "data"), DB_TEXT(item->resource->type),
           column_unless_empty(module), column_unless_empty(item->resource->provider), id,
           column_unless_secret(secrets, item->arn), column_unless_secret(secrets, item->name),
           DB_TEXT(is_identified ? object.text : NULL));
}

/* Damage may have been mended since. */
static bool is_current(struct db *db, const struct track *track)
{
    return db_number(db,
                     "SELECT 1 FROM catalog WHERE state = ?1 AND"
                     " (version > ?2 OR (version = ?2 AND gap IS NOT 'damaged'))",
                     DB_TEXT(track->state.text), DB_NUMBER(track->head.number)) == 1;
}

static void replace_rows(struct db *db, const char *state, struct secrets *secrets,
                         const struct snapshot *head, bool fits)
{
    db_run(db, "DELETE FROM resources WHERE state = ?", DB_TEXT(state));
    db_run(db, "DELETE FROM catalog WHERE state = ?", DB_TEXT(state));
    fits = fits && db_has_room(db, STORED_COPIES * inventory_rows_bytes(&head->inventory));
    for (size_t i = 0; fits && i < head->inventory.count; i++) {
        const struct item *item = &head->inventory.items[i];

        if (item->kind != ITEM_OUTPUT) {
            insert_resource(db, state, item, secrets);
        }
    }
    db_run(db,
           "INSERT INTO catalog SELECT ?1, ?2, ?3,"
           " lower(printf('%s %s', group_concat(address), group_concat(DISTINCT provider))),"
           " lower(printf('%s %s %s', group_concat(id), group_concat(arn), group_concat(name)))"
           " FROM resources WHERE state = ?1",
           DB_TEXT(state), DB_NUMBER(head->number),
           DB_TEXT(fits ? head->gap : cause_name(CAUSE_TOO_LARGE)));
}

enum status catalog_put(struct index *index, const struct track *track, const struct snapshot *head,
                        struct error *err)
{
    SCOPED(secrets) secrets = {0};
    enum status reserved = snapshot_secrets(index, track, head, &secrets, err);

    /* SQLite joins the text of all rows, and copies that. */
    if (reserved == ST_OK) {
        reserved = budget_reserve(2 * inventory_rows_bytes(&head->inventory), err);
    }
    if (reserved != ST_OK && reserved != ST_REFUSED) {
        return reserved;
    }
    db_begin(index->db);
    if (db_number(index->db, "SELECT 1 FROM journals WHERE id = ?", DB_NUMBER(track->id)) == 1 &&
        !is_current(index->db, track)) {
        replace_rows(index->db, track->state.text, &secrets, head, reserved == ST_OK);
    }
    return db_end(index->db, err);
}

static enum progress take_head(const struct round *round, const struct track *track)
{
    SCOPED(snapshot) head = {0};
    struct error err;

    if (round->is_parallel && version_of(&track->head).content.size >= LARGE_STATE_BYTES) {
        return PROGRESS_DEFERRED;
    }
    if (snapshot_read(round->effort, track, track->head.number, &head, &err) != ST_OK) {
        return PROGRESS_FAILED;
    }
    if (round->is_parallel && (text_equals(head.gap, cause_name(CAUSE_TOO_LARGE)) ||
                               inventory_rows_bytes(&head.inventory) >= LARGE_STATE_BYTES)) {
        return PROGRESS_DEFERRED;
    }
    return catalog_put(round->effort->index, track, &head, &err) == ST_OK ? PROGRESS_DONE
                                                                          : PROGRESS_FAILED;
}

static enum progress refresh_state(const struct round *round, const char *name)
{
    struct index *index = round->effort->index;
    SCOPED(track) track = {0};
    struct error err;

    if (effort_is_over(round->effort) ||
        track_open_versions(round->effort, name, &track, &err) != ST_OK) {
        return PROGRESS_FAILED;
    }
    if (track.compared < track.head.number) {
        backlog_add(index, index->uncompared, name);
    }
    db_begin(index->db);
    bool current = track.head.number == 0 || is_current(index->db, &track);
    if (db_end(index->db, &err) != ST_OK) {
        return PROGRESS_FAILED;
    }
    if (current) {
        return PROGRESS_DONE;
    }
    return effort_passes_over(round->effort, &track) ? PROGRESS_FAILED : take_head(round, &track);
}

/* One state's failure must not keep the others from being searched. */
static enum status refresh_in_parallel(void *self, size_t place, struct error *err)
{
    struct round *round = self;

    (void)err;
    round->progress[place] = refresh_state(round, round->names.items[place]);
    return ST_OK;
}

void catalog_catch_up(const struct effort *effort, json_t *names, json_t *left)
{
    struct index *index = effort->index;
    SCOPED_FREE enum progress *progress =
        mem_resize(NULL, json_object_size(names), sizeof(*progress));
    json_auto_t *backlog = backlog_copy(index, index->uncatalogued);
    struct round round = {.effort = effort, .progress = progress, .is_parallel = true};
    struct error err;

    for (void *at = json_object_iter(names); at != NULL; at = json_object_iter_next(names, at)) {
        strings_add(&round.names, span_of(json_object_iter_key(at)));
    }
    parallel_for(round.names.count, refresh_in_parallel, &round, &err);
    round.is_parallel = false;
    for (size_t i = 0; i < round.names.count; i++) {
        if (progress[i] == PROGRESS_DEFERRED) {
            progress[i] = refresh_state(&round, round.names.items[i]);
        }
        if (progress[i] == PROGRESS_DONE) {
            backlog_remove(index, index->uncatalogued, backlog, round.names.items[i]);
        } else {
            backlog_add(index, index->uncatalogued, round.names.items[i]);
            json_array_append_new(left, doc_string(round.names.items[i]));
        }
    }
    strings_release(&round.names);
}
