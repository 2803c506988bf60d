#include "migrate/sources/record.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

void record_add_version(struct source_versions *versions, int64_t number, const json_t *record)
{
    struct source_version *version = source_versions_add(versions);
    const json_t *origin = json_object_get(record, "origin");
    const char *time = doc_text(record, "time", "");
    int64_t serial = doc_number(record, "serial", SOURCE_NO_SERIAL);

    version->id = mem_printf("%" PRId64 " %.40s", number, time);
    version->label = mem_printf("version %" PRId64, number);
    version->handle = mem_printf("%" PRId64, number);
    version->actor = mem_strdup(doc_text(origin != NULL ? origin : record, "actor", NULL));
    version->serial = serial < 0 ? SOURCE_NO_SERIAL : serial;
    version->deleted = text_equals(doc_text(record, "kind", ""), "delete");
    units_parse_time(time, &version->time_ms);
    versions->ordered = true;
}

int64_t record_number(const struct source_version *version)
{
    return strtoll(version->handle, NULL, 10);
}
