#include "migrate/sources/record.h"

#include <inttypes.h>

#include "backend/workspaces/edit.h"
#include "base/units.h"
#include "migrate/version_row.h"

void record_add_version(struct source_versions *versions, int64_t number, const json_t *record)
{
    struct source_version *version = source_versions_add(versions);
    struct version_row row = version_row_decode(record);
    struct context context = record_context(record);
    const char *time = version_row_written_at(&row);

    *version = (struct source_version){
        .id = mem_printf("%" PRId64 " %.40s", number, time),
        .label = mem_printf("version %" PRId64, number),
        .actor = mem_strdup(row.record.origin.json ? row.record.origin.actor : row.record.by.actor),
        .context = context_clean(&context),
        .deleted = row.record.kind == KIND_DELETE,
        .number = number,
        .handle = span_dup(span_of(row.missing)),
        .tag = mem_strdup(row.sha256),
    };
    units_parse_time(time, &version->time_ms);
    versions->ordered = true;
}

json_t *record_settings(const json_t *view)
{
    json_t *settings = edit_fill_defaults(view);
    const json_t *variables = json_object_get(settings, "variables");

    /* The workspace's own setting is `own_mode`. Its `mode` is local on any server without runs. */
    doc_set_text(settings, "mode", doc_text(view, "own_mode", NULL));
    for (size_t i = 0; i < json_array_size(variables); i++) {
        if (doc_flag(json_array_get(variables, i), "sensitive")) {
            json_object_del(json_array_get(variables, i), "value");
        }
    }
    return settings;
}
