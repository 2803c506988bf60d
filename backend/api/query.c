#include "backend/api/query.h"

const char *query_text(const struct exchange *exchange, const char *key)
{
    const char *text = http_request_query(exchange->request, key);

    return span_of(text).len > 0 ? text : NULL;
}

enum status query_filter(struct exchange *exchange, struct filter *filter, struct error *err)
{
    int64_t now_ms = clock_wall_ms(exchange->options->log->clock);

    exchange->is_filtered = true;
    *filter = (struct filter){query_text(exchange, "actor"), query_text(exchange, "kind"),
                              INT64_MIN, INT64_MAX};
    enum status status =
        filter_parse_time(query_text(exchange, "since"), "since", now_ms, &filter->since_ms, err);
    return status == ST_OK ? filter_parse_time(query_text(exchange, "until"), "until", now_ms,
                                               &filter->until_ms, err)
                           : status;
}
