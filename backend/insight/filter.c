#include "backend/insight/filter.h"

#include "base/moment.h"
#include "base/text.h"
#include "base/units.h"

enum status filter_parse_time(const char *text, const char *what, int64_t now_ms, int64_t *time_ms,
                              struct error *err)
{
    return text == NULL ? ST_OK : moment_parse(text, what, MOMENT_START, now_ms, time_ms, err);
}

bool filter_takes_kind(const struct filter *filter, const char *kind)
{
    return filter->kinds == NULL || text_list_has(filter->kinds, kind);
}

bool filter_takes(const struct filter *filter, const json_t *record)
{
    int64_t time_ms = 0;

    units_parse_time(doc_text(record, "time", ""), &time_ms);
    return record == NULL ||
           (time_ms >= filter->since_ms && time_ms < filter->until_ms &&
            filter_takes_kind(filter, doc_text(record, "kind", "")) &&
            (filter->actor == NULL || text_equals(filter->actor, doc_text(record, "actor", ""))));
}
