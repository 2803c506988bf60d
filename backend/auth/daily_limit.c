#include "backend/auth/daily_limit.h"

#include "base/mem.h"
#include "base/text.h"
#include "base/units.h"

int64_t daily_limit_day(int64_t time_ms)
{
    return time_ms / (INT64_C(24) * 3600 * 1000);
}

int64_t daily_limit_day_of_record(const json_t *record)
{
    int64_t time_ms = 0;

    units_parse_time(doc_text(record, "time", ""), &time_ms);
    return daily_limit_day(time_ms);
}

char *daily_limit_person(const json_t *record)
{
    return mem_printf("%s:%s", doc_text(record, "token_sha256", ""), doc_text(record, "actor", ""));
}

bool daily_limit_is_shared(const json_t *record, const json_t *other)
{
    SCOPED_FREE char *person = daily_limit_person(record);
    SCOPED_FREE char *other_person = daily_limit_person(other);

    return text_equals(person, other_person);
}
