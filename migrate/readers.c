#include "migrate/readers.h"

#include <string.h>

#include "backend/insight/consumers.h"
#include "base/parallel.h"
#include "base/text.h"
#include "migrate/reading.h"

struct source_scan {
    struct migration *migration;
    const json_t *at_target;
    json_t **references; /* For each item: a list, if its source was read. */
    char **failures;     /* For each item: why that failed. */
};

static const char *reader_name(const struct migration_item *item)
{
    return item->name.text[0] != '\0' ? item->name.text : item->state->origin;
}

/* Whether the source has a version of this state that the target lacks. */
static bool is_ahead_at_source(const struct source_scan *scan, const struct migration_item *item)
{
    return item->state->passed_over == NULL &&
           (json_object_get(scan->at_target, item->name.text) == NULL ||
            (item->brought > 0 && scan->migration->mode != MIGRATION_WRITE));
}

static enum status read_at_source(struct migration *migration, struct migration_item *item,
                                  json_t *references, struct error *err)
{
    SCOPED(reading) reading = {.migration = migration, .item = item};
    SCOPED(content) content = {0};

    if (item->state->left != NULL) {
        return error_set(err, ST_LOCKED, "%s", item->state->left);
    }
    enum status status = reading_begin(&reading, err);
    if (status == ST_OK && reading.versions.count > 0) {
        status = reading_load(&reading, &reading.versions.items[reading.versions.count - 1],
                              &content, err);
    }
    return status == ST_OK && content.body != NULL
               ? state_references_read(content.body, references, err)
               : status;
}

static enum status scan_item(void *self, size_t index, struct error *err)
{
    struct source_scan *scan = self;
    struct migration_item *item = &scan->migration->items[index];

    if (is_ahead_at_source(scan, item) && !migration_is_stopped(scan->migration)) {
        scan->references[index] = json_array();
        if (read_at_source(scan->migration, item, scan->references[index], err) != ST_OK) {
            scan->failures[index] = mem_strdup(err->message);
        }
    }
    return ST_OK;
}

static void drop_rows_of(json_t *rows, const char *state)
{
    for (size_t i = json_array_size(rows); i-- > 0;) {
        if (text_equals(consumer_decode(json_array_get(rows, i)).state, state)) {
            json_array_remove(rows, i);
        }
    }
}

static size_t item_total(const struct migration *migration)
{
    return migration->count + migration->unselected_count;
}

static void add_readers_at_source(struct migration *migration, const json_t *at_target,
                                  json_t *consumers, json_t *gaps)
{
    size_t total = item_total(migration);
    struct source_scan scan = {migration, at_target, mem_alloc(total * sizeof(json_t *)),
                               mem_alloc(total * sizeof(char *))};

    parallel_for(total, scan_item, &scan, &(struct error){0});
    for (size_t i = 0; i < total; i++) {
        json_auto_t *references = scan.references[i];
        SCOPED_FREE char *failure = scan.failures[i];
        json_auto_t *name = doc_string(reader_name(&migration->items[i]));
        const char *state = json_string_value(name);

        if (references != NULL) {
            drop_rows_of(consumers, state);
            drop_rows_of(gaps, state);
        }
        if (failure != NULL) {
            json_array_append_new(gaps, consumer_gap_encode(&(struct consumer_gap){
                                            .state = state, .message = failure}));
        }
        for (size_t j = 0; j < json_array_size(references); j++) {
            struct consumer consumer = {
                .state = state, .reference = state_reference_decode(json_array_get(references, j))};

            json_array_append_new(consumers, consumer_encode(&consumer));
        }
    }
    free(scan.references);
    free(scan.failures);
}

/* A file's path is mostly relative to its reader's folder, which is that of the reader's own file.
 * Where that is not known, the end of the path has to do. */
static bool is_same_file(const char *path, const char *reader_origin, const char *origin)
{
    if (path[0] == '/' || origin[0] != '/') {
        return text_equals(path, origin);
    }
    if (reader_origin[0] == '/') {
        int folder_len = (int)(strrchr(reader_origin, '/') - reader_origin);
        SCOPED_FREE char *joined = mem_printf("%.*s/%s", folder_len, reader_origin, path);
        SCOPED_FREE char *resolved = realpath(joined, NULL);

        if (resolved != NULL) {
            return text_equals(resolved, origin);
        }
    }
    while (span_starts_with(span_of(path), "../") || span_starts_with(span_of(path), "./")) {
        path = strchr(path, '/') + 1;
    }
    size_t before = strlen(origin) - strlen(path);
    return strlen(origin) > strlen(path) && origin[before - 1] == '/' &&
           text_equals(origin + before, path);
}

static const struct migration_item *item_read_by(const struct migration *migration,
                                                 const struct consumer *consumer)
{
    const char *location = consumer->reference.location;
    bool is_file = text_equals(consumer->reference.via, "local");
    const char *reader_origin = "";

    for (size_t i = 0; is_file && i < item_total(migration); i++) {
        if (text_equals(reader_name(&migration->items[i]), consumer->state)) {
            reader_origin = migration->items[i].state->origin;
        }
    }
    for (size_t i = 0; location != NULL && i < migration->count; i++) {
        const struct migration_item *item = &migration->items[i];

        if (item->outcome != OUTCOME_EXCLUDED &&
            (is_file ? is_same_file(location, reader_origin, item->state->origin)
                     : text_equals(location, item->state->origin))) {
            return item;
        }
    }
    return NULL;
}

void migration_find_readers(struct migration *migration, const json_t *at_target, json_t *found)
{
    json_t *consumers = json_object_get(found, "consumers");
    json_t *readers = json_array();

    /* A source's only state has no reader there, and a second read might take its lock again. */
    if (item_total(migration) > 1) {
        add_readers_at_source(migration, at_target, consumers, json_object_get(found, "gaps"));
    }
    for (size_t i = 0; i < json_array_size(consumers); i++) {
        struct consumer consumer = consumer_decode(json_array_get(consumers, i));
        const struct migration_item *item = item_read_by(migration, &consumer);

        if (item != NULL) {
            consumer.reference = (struct state_reference){.address = consumer.reference.address,
                                                          .via = consumer.reference.via,
                                                          .name = reader_name(item),
                                                          .location = item->state->origin};
            consumer.json = NULL;
            json_array_append_new(readers, consumer_encode(&consumer));
        }
    }
    json_object_set_new(found, "consumers", readers);
}
