#include "migrate/selection.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "migrate/state_file.h"

void earlier_init(struct earlier *earlier, const json_t *history, const char *origin)
{
    *earlier = (struct earlier){json_object(), version_decode(NULL), version_decode(NULL)};
    for (size_t i = json_array_size(history); i > 0; i--) {
        struct version version = version_decode(json_array_get(history, i - 1));

        if (text_equals(version.origin.source, origin)) {
            json_object_set_new(earlier->ids, version.origin.id, json_true());
            earlier->newest = version;
            earlier->finished = version.importing ? earlier->finished : version;
        }
    }
}

void earlier_release(struct earlier *earlier)
{
    json_decref(earlier->ids);
}

static bool was_brought(const struct earlier *earlier, const struct source_version *version)
{
    return doc_flag(earlier->ids, version->id);
}

static void select_in_order(struct selection *selection, const struct source_versions *versions,
                            const struct earlier *earlier)
{
    size_t start = 0;
    int64_t since_ms = INT64_MIN;

    for (size_t i = 0; i < versions->count; i++) {
        if (text_equals(versions->items[i].id, earlier->newest.origin.id)) {
            start = i + 1;
            selection->resumes = true;
        }
    }
    /* The source has dropped the version that came last, so only times say what is newer. */
    if (!selection->resumes) {
        struct version_row newest = version_row_decode(earlier->newest.json);

        units_parse_time(version_row_written_at(&newest), &since_ms);
    }
    for (size_t i = start; i + 1 < versions->count; i++) {
        const struct source_version *version = &versions->items[i];

        if (selection->resumes || (!was_brought(earlier, version) &&
                                   (version->time_ms == 0 || version->time_ms >= since_ms))) {
            selection->indexes[selection->count++] = i;
        }
    }
}

struct candidate {
    size_t index;
    int64_t serial;
    char *lineage;
    bool is_foreign; /* Its lineage is not the current version's. */
};

struct candidates {
    struct candidate *items;
    size_t count;
};

static void candidates_release(struct candidates *candidates)
{
    for (size_t i = 0; i < candidates->count; i++) {
        free(candidates->items[i].lineage);
    }
    free(candidates->items);
}

/* Serials compare only within a lineage. The current one's comes last. */
static int by_serial(const void *a, const void *b)
{
    const struct candidate *first = a;
    const struct candidate *second = b;
    int order = strcmp(first->lineage, second->lineage);

    if (first->is_foreign != second->is_foreign) {
        return first->is_foreign ? -1 : 1;
    }
    if (order != 0) {
        return order;
    }
    if (first->serial != second->serial) {
        return first->serial < second->serial ? -1 : 1;
    }
    return first->index < second->index ? -1 : 1;
}

/* Whether a version is no newer than the one that an earlier run made current. It is then left out,
 * since versions can only be appended. */
static bool is_overtaken(const struct earlier *earlier, const struct tfstate_summary *summary)
{
    return text_equals(summary->lineage, earlier->finished.content.lineage) &&
           summary->serial <= earlier->finished.content.serial;
}

static enum status repeats_candidate(struct reading *reading, const struct candidates *candidates,
                                     const struct content *content, bool *repeats,
                                     struct error *err)
{
    for (size_t i = 0; i < candidates->count && !*repeats; i++) {
        SCOPED(content) other = {0};

        if (candidates->items[i].serial != content->summary.serial) {
            continue;
        }
        enum status status = reading_load(
            reading, &reading->versions.items[candidates->items[i].index], &other, err);
        if (status != ST_OK) {
            return status;
        }
        *repeats = state_file_same(content, &other);
    }
    return ST_OK;
}

static enum status add_candidate(struct reading *reading, size_t index,
                                 const struct earlier *earlier, const struct content *current,
                                 struct candidates *candidates, struct error *err)
{
    SCOPED(content) content = {0};
    enum status status = reading_load(reading, &reading->versions.items[index], &content, err);

    if (status != ST_OK || content.body == NULL || is_overtaken(earlier, &content.summary)) {
        return status;
    }
    bool repeats = current->body != NULL && state_file_same(&content, current);
    status = repeats_candidate(reading, candidates, &content, &repeats, err);
    if (status == ST_OK && !repeats) {
        candidates->items[candidates->count++] =
            (struct candidate){index, content.summary.serial, mem_strdup(content.summary.lineage),
                               !text_equals(content.summary.lineage, current->summary.lineage)};
    }
    return status;
}

static enum status select_by_serial(struct selection *selection, struct reading *reading,
                                    const struct earlier *earlier, const struct content *current,
                                    struct error *err)
{
    const struct source_versions *versions = &reading->versions;
    SCOPED(candidates) candidates = {mem_alloc(versions->count * sizeof(struct candidate)), 0};
    /* What a run that was cut short brought is read again, so that its copies are still known. */
    bool reads_all = earlier->newest.importing;

    for (size_t i = 0; i + 1 < versions->count; i++) {
        enum status status = reads_all || !was_brought(earlier, &versions->items[i])
                                 ? add_candidate(reading, i, earlier, current, &candidates, err)
                                 : ST_OK;

        if (status == ST_DAMAGED) {
            reading_skip(reading, err);
        } else if (status != ST_OK) {
            return status;
        }
    }
    qsort(candidates.items, candidates.count, sizeof(*candidates.items), by_serial);
    for (size_t i = 0; i < candidates.count; i++) {
        if (!was_brought(earlier, &versions->items[candidates.items[i].index])) {
            selection->indexes[selection->count++] = candidates.items[i].index;
        }
    }
    return ST_OK;
}

enum status selection_init(struct selection *selection, struct reading *reading,
                           const struct earlier *earlier, const struct content *current,
                           struct error *err)
{
    *selection = (struct selection){.indexes = mem_alloc(reading->versions.count * sizeof(size_t))};
    if (!reading->versions.ordered) {
        return select_by_serial(selection, reading, earlier, current, err);
    }
    select_in_order(selection, &reading->versions, earlier);
    return ST_OK;
}

void selection_release(struct selection *selection)
{
    free(selection->indexes);
}
