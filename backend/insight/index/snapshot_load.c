#include "backend/insight/index/snapshot.h"
#include "base/text.h"

enum {
    /* So few parts are in memory at a time. */
    LOADING_THREADS = 3
};

struct loading {
    const struct effort *effort;
    struct snapshot_record manifest;
    _Atomic int next_part;
    _Atomic unsigned unlisted;
};

/* Only an outage is a failure. Leaves `object` blank if it is of no use. */
static enum status read_usable(const struct effort *effort, const char *name,
                               struct sealed_object *object, struct error *err)
{
    enum status status = sealed_object_read(effort->journals, name, object, err);

    if (status != ST_OK ||
        !text_equals(snapshot_record_decode(object->record).layout, effort->index->layout.text)) {
        sealed_object_release(object);
    }
    return status == ST_UNAVAILABLE || status == ST_UNSURE ? status : ST_OK;
}

static enum status load_part(struct loading *loading, int part, struct error *err)
{
    struct index *index = loading->effort->index;
    SCOPED(sealed_object) object = {0};
    SCOPED(buf) rows = {0};
    bool is_loaded = false;
    bool sweep_due = false;
    enum status status = read_usable(loading->effort, part_name(part).text, &object, err);
    struct snapshot_record record = snapshot_record_decode(object.record);

    if (object.body != NULL && body_unpack(object.body, &rows, err) == ST_OK) {
        db_begin(index->db);
        is_loaded =
            db_has_room(index->db, 2 * rows.len) && part_import(index->db, part, buf_span(&rows));
        status = db_end(index->db, err);
    }
    const json_t *listed = json_array_get(loading->manifest.parts, (size_t)part);
    /* A node is writing the snapshot just now, or was cut short. */
    if (status == ST_OK && is_loaded &&
        !text_equals(record.fingerprint, json_string_value(listed))) {
        status = following_mark_since(index, record.position, &sweep_due, err);
    }
    index->bad_parts |= is_loaded ? 0 : 1U << part;
    loading->unlisted |= is_loaded && !sweep_due ? 0 : 1U << part;
    return status;
}

static enum status load_next_parts(void *self, size_t thread, struct error *err)
{
    struct loading *loading = self;
    enum status status = ST_OK;

    (void)thread;
    for (int part; status == ST_OK && (part = loading->next_part++) < INDEX_PARTS;) {
        status = loading->effort->index->stopping
                     ? error_set(err, ST_UNAVAILABLE, "the node is stopping")
                     : load_part(loading, part, err);
    }
    return status;
}

static enum status load_snapshot(const struct effort *effort, struct error *err)
{
    BUDGET_SHARED_SCOPE();
    struct index *index = effort->index;
    SCOPED(sealed_object) manifest = {0};
    SCOPED(feed_position) position = {0};
    int64_t epoch = db_epoch(index->db);
    enum status status = read_usable(effort, SNAPSHOT_MANIFEST, &manifest, err);
    struct loading loading = {effort, .manifest = snapshot_record_decode(manifest.record)};

    if (status != ST_OK || manifest.record == NULL) {
        return status != ST_OK ? status : following_start(index, NULL, ALL_PARTS, err);
    }
    if ((status = parallel_for(LOADING_THREADS, load_next_parts, &loading, err)) != ST_OK) {
        return error_wrap(err, status, "load the index's snapshot");
    }
    mem_return_spare();
    feed_position_decode(loading.manifest.position, &position);
    index->saved_place = position.place.number;
    /* If the database has failed meanwhile, it has lost the parts before that. */
    return following_start(index, loading.manifest.position,
                           db_epoch(index->db) == epoch ? loading.unlisted : ALL_PARTS, err);
}

enum status snapshot_load_once(const struct effort *effort, bool wants_snapshot, struct error *err)
{
    struct index *index = effort->index;
    json_auto_t *progress = NULL;

    pthread_mutex_lock(&index->loading);
    enum status status = following_read(index, &progress, err);
    if (status == ST_OK && progress == NULL) {
        status = wants_snapshot ? load_snapshot(effort, err)
                                : following_start(index, NULL, ALL_PARTS, err);
    }
    pthread_mutex_unlock(&index->loading);
    return status;
}
