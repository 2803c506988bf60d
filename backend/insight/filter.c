#include "backend/insight/filter.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum status filter_parse_time(const char *text, const char *what, int64_t now_ms, int64_t *time_ms,
                              struct error *err)
{
    int64_t ago_ms = 0;

    if (text == NULL || units_parse_time(text, time_ms)) {
        return ST_OK;
    }
    if (units_parse_duration(text, &ago_ms)) {
        *time_ms = ago_ms < now_ms ? now_ms - ago_ms : 0;
        return ST_OK;
    }
    SCOPED_FREE char *midnight = mem_printf("%sT00:00:00Z", text);
    return units_parse_time(midnight, time_ms)
               ? ST_OK
               : error_set(err, ST_INVALID,
                           "%s must be a time such as 2026-01-31T09:30:00Z, a date such as "
                           "2026-01-31, or how long ago, such as 36h or 7d",
                           what);
}

bool filter_takes_kind(const struct filter *filter, const char *kind)
{
    for (const char *rest = filter->kinds; rest != NULL && rest[0] != '\0';) {
        struct span word = {rest, strcspn(rest, ",")};

        if (span_equals(word, span_of(kind))) {
            return true;
        }
        rest += word.len + (rest[word.len] == ',');
    }
    return filter->kinds == NULL;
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
