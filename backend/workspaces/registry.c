#include "backend/workspaces/registry.h"

#include <pthread.h>

#include "backend/journal/journal.h"
#include "base/text.h"

enum {
    /* A stray object with a huge number must not keep a node reading for ever. */
    SNAPSHOTS_TRIED_MAX = 64,
};

/* What the entries up to `number` add up to. */
struct table {
    int64_t number;
    int64_t damaged;
    json_t *rows;
};

struct registry {
    struct journals *journals;
    pthread_mutex_t mutex; /* Never held across a call to the store. */
    struct table table;
};

static void table_release(struct table *table)
{
    json_decref(table->rows);
    *table = (struct table){0};
}

struct registry *registry_new(struct journals *journals)
{
    struct registry *registry = mem_alloc(sizeof(*registry));

    registry->journals = journals;
    pthread_mutex_init(&registry->mutex, NULL);
    registry->table.rows = json_object();
    return registry;
}

void registry_free(struct registry *registry)
{
    table_release(&registry->table);
    pthread_mutex_destroy(&registry->mutex);
    free(registry);
}

struct journals *registry_journals(struct registry *registry)
{
    return registry->journals;
}

void registry_view_release(struct registry_view *view)
{
    entry_release(&view->head);
    json_decref(view->rows);
    view->rows = NULL;
}

enum status registry_document(struct registry *registry, int64_t number, json_t **document,
                              struct error *err)
{
    SCOPED(entry) entry = {0};
    SCOPED_BODY *body = NULL;
    SCOPED(buf) text = {0};
    enum status status =
        journal_read_whole(registry->journals, WORKSPACES_JOURNAL, number, &entry, &body, err);

    if (status != ST_OK) {
        return status;
    }
    if (body != NULL) {
        body_add_to(body, &text);
    }
    *document = doc_parse(buf_span(&text));
    return *document != NULL ? ST_OK
                             : error_set(err, ST_DAMAGED, WORKSPACES_JOURNAL "/%s has no document",
                                         entry_file(number).text);
}

/* Its writer could not read an earlier entry, which may be readable now. */
static json_t *row_with_labels(const json_t *old, const json_t *record)
{
    const json_t *written = json_object_get(record, "row");
    const json_t *changed = json_object_get(record, "changed");
    json_t *row = old == NULL ? json_pack("{s{}}", "settings") : json_deep_copy(old);
    json_t *settings = json_object_get(row, "settings");

    for (size_t i = 0; i < json_array_size(changed); i++) {
        const char *key = json_string_value(json_array_get(changed, i));

        json_object_del(settings, key);
        doc_copy_member(settings, json_object_get(written, "settings"), key);
    }
    if (doc_number(old, "settled_at", 0) == doc_number(written, "settled_at", 0)) {
        doc_copy_member(row, written, "imported");
    }
    return row;
}

static json_t *row_after(const json_t *old, const json_t *record)
{
    bool creates = old == NULL && kind_of(record) == KIND_WORKSPACE_CREATE;

    return doc_flag(record, "labels_only") && !creates
               ? row_with_labels(old, record)
               : json_deep_copy(json_object_get(record, "row"));
}

/* Passes over an entry that another thread has applied meanwhile. */
static void table_apply(struct table *table, const struct entry *entry)
{
    const char *name = doc_text(entry->record, "workspace", NULL);
    const json_t *row = json_object_get(entry->record, "row");

    if (entry->number != table->number + 1) {
        return;
    }
    table->number = entry->number;
    if (entry->record == NULL && entry->number % REGISTRY_SNAPSHOT_EVERY != 0) {
        table->damaged = entry->number;
    } else if (name != NULL && row != NULL) {
        json_object_set_new(table->rows, name,
                            row_after(json_object_get(table->rows, name), entry->record));
    } else if (name != NULL && kind_of(entry->record) == KIND_WORKSPACE_DELETE) {
        json_object_del(table->rows, name);
    }
}

/* Applies the entries after `known`, up to the head. `mutex` guards the table, or is NULL. */
static enum status replay(struct registry *registry, int64_t known, const struct entry *head,
                          struct table *table, pthread_mutex_t *mutex, struct error *err)
{
    enum status status = ST_OK;

    while (status == ST_OK && known < head->number) {
        struct entry entries[REGISTRY_SNAPSHOT_EVERY] = {0};
        size_t left = (size_t)(head->number - known - 1);
        size_t count = left < COUNT_OF(entries) ? left : COUNT_OF(entries);

        status = journal_read_many(registry->journals, WORKSPACES_JOURNAL, known + 1, count,
                                   entries, err);
        if (mutex != NULL) {
            pthread_mutex_lock(mutex);
        }
        for (size_t i = 0; i < count; i++) {
            if (status == ST_OK) {
                table_apply(table, &entries[i]);
            }
            entry_release(&entries[i]);
        }
        table_apply(table, head);
        if (mutex != NULL) {
            pthread_mutex_unlock(mutex);
        }
        known += (int64_t)count + (count == left);
    }
    return status;
}

static enum status is_mended(struct registry *registry, int64_t damaged, bool *mended,
                             struct error *err)
{
    SCOPED(entry) entry = {0};
    enum status status =
        damaged == 0 ? ST_OK
                     : journal_read(registry->journals, WORKSPACES_JOURNAL, damaged, &entry, err);

    *mended = entry.record != NULL;
    return status;
}

/* Fills `table` from the newest usable snapshot up to `number`. Without one it is empty. */
static enum status load_snapshot(struct registry *registry, int64_t number, struct table *table,
                                 struct error *err)
{
    int64_t at = number - number % REGISTRY_SNAPSHOT_EVERY;

    for (int failed = 0; at > 0; at -= REGISTRY_SNAPSHOT_EVERY) {
        json_auto_t *snapshot = NULL;
        bool mended = false;
        enum status status = registry_document(registry, at, &snapshot, err);
        int64_t damaged = doc_number(snapshot, "damaged", 0);

        if (status == ST_OK) {
            status = is_mended(registry, damaged, &mended, err);
        }
        if (status == ST_OK && !mended && json_is_object(json_object_get(snapshot, "rows"))) {
            *table = (struct table){at, damaged, json_incref(json_object_get(snapshot, "rows"))};
            return ST_OK;
        }
        if (status != ST_OK && status != ST_DAMAGED) {
            return status;
        }
        if (!mended && ++failed == SNAPSHOTS_TRIED_MAX) {
            return error_set(err, ST_DAMAGED,
                             WORKSPACES_JOURNAL "/%s is out of sequence. Remove it",
                             entry_file(number).text);
        }
    }
    table->rows = json_object();
    return ST_OK;
}

/* `known` is the table's number before the head was read. It is the higher of the two once a stray
 * object has been removed. */
static enum status rebuild(struct registry *registry, int64_t known, const struct entry *head,
                           struct error *err)
{
    SCOPED(table) table = {0};
    enum status status = load_snapshot(registry, head->number, &table, err);

    if (status == ST_OK) {
        status = replay(registry, table.number, head, &table, NULL, err);
    }
    pthread_mutex_lock(&registry->mutex);
    if (status == ST_OK &&
        (table.number >= registry->table.number || registry->table.number == known)) {
        struct table old = registry->table;

        registry->table = table;
        table = old;
    }
    pthread_mutex_unlock(&registry->mutex);
    return status;
}

static enum status catch_up(struct registry *registry, struct entry *head, struct error *err)
{
    bool mended = false;

    pthread_mutex_lock(&registry->mutex);
    int64_t known = registry->table.number;
    int64_t damaged = registry->table.damaged;
    pthread_mutex_unlock(&registry->mutex);

    enum status status = journal_head(registry->journals, WORKSPACES_JOURNAL, head, err);
    if (status == ST_OK) {
        status = is_mended(registry, damaged, &mended, err);
    }
    if (status != ST_OK) {
        return status;
    }
    return mended || head->number < known || head->number - known > REGISTRY_SNAPSHOT_EVERY
               ? rebuild(registry, known, head, err)
               : replay(registry, known, head, &registry->table, &registry->mutex, err);
}

enum status registry_read(struct registry *registry, const char *name, bool is_prefix,
                          struct registry_view *view, struct error *err)
{
    const char *key = NULL;
    json_t *row = NULL;
    enum status status = catch_up(registry, &view->head, err);

    if (status != ST_OK) {
        return error_wrap(err, status, "read the workspaces");
    }
    view->rows = json_object();
    pthread_mutex_lock(&registry->mutex);
    view->damaged = registry->table.damaged;
    if (is_prefix) {
        json_object_foreach (registry->table.rows, key, row) {
            if (span_starts_with(span_of(key), name)) {
                json_object_set_new(view->rows, key, json_deep_copy(row));
            }
        }
    } else {
        doc_copy_member(view->rows, registry->table.rows, name);
    }
    pthread_mutex_unlock(&registry->mutex);
    return ST_OK;
}

static enum status append(struct registry *registry, const struct entry *head, json_t *fields,
                          const json_t *document, struct error *err)
{
    SCOPED(entry) appended = {0};
    SCOPED_BODY *body = NULL;

    if (document != NULL) {
        SCOPED(buf) text = {0};

        doc_dump(document, &text);
        body = body_of_bytes(buf_span(&text));
    }
    return journal_append(registry->journals, WORKSPACES_JOURNAL, head, fields, body, &appended,
                          err);
}

/* Rows that are newer than `head` do no harm: the append then fails. */
static enum status append_snapshot(struct registry *registry, const struct entry *head,
                                   struct error *err)
{
    SCOPED(registry_view) all = {0};
    enum status status = registry_read(registry, "", true, &all, err);

    if (status != ST_OK) {
        return status;
    }
    json_auto_t *fields = json_pack("{ss}", "kind", "snapshot");
    json_auto_t *snapshot =
        json_pack("{sO sI}", "rows", all.rows, "damaged", (json_int_t)all.damaged);
    return append(registry, head, fields, snapshot, err);
}

enum status registry_snapshot_if_due(struct registry *registry, const struct entry *head,
                                     struct error *err)
{
    if ((head->number + 1) % REGISTRY_SNAPSHOT_EVERY != 0) {
        return ST_OK;
    }
    enum status status = append_snapshot(registry, head, err);
    return status == ST_OK ? error_set(err, ST_EXISTS, "a snapshot was due") : status;
}

enum status registry_append(struct registry *registry, const struct registry_view *view,
                            json_t *fields, const json_t *document, struct error *err)
{
    enum status status = registry_snapshot_if_due(registry, &view->head, err);

    return status == ST_OK ? append(registry, &view->head, fields, document, err) : status;
}
