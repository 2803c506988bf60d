#include "cli/args/filters.h"

#include "backend/insight/filter.h"
#include "base/clock.h"
#include "base/units.h"
#include "cli/client/client.h"

const struct flag flag_actor = {
    "actor", "ACTOR", .help = "Only what this actor, or the person with this email or name, did"};
const struct flag flag_commit = {
    "commit", "ID", .help = "Only what came from this commit. The start of its ID is enough"};
const struct flag flag_job = {"job", "JOB",
                              .help = "Only what this CI job did. Give its address or its ID"};
const struct flag flag_kind = {"kind", "KIND,...", .help = "Only these kinds, such as rollback"};
const struct flag flag_since = {
    "since", "TIME",
    .help = "Only from this time on: 2026-01-31T09:30:00Z, 2026-01-31, or 7d for seven days ago"};
const struct flag flag_until = {
    "until", "TIME",
    .help = "Only what is before this time. A date includes that whole day, in UTC"};

/* Sends a fixed time, so that "7d" means the same for every page. */
static enum status add_time(const struct invocation *in, const struct flag *flag, char **path,
                            struct error *err)
{
    const char *text = invocation_value(in, flag);
    SCOPED_FREE char *what = mem_printf("--%s", flag->name);
    int64_t time_ms = 0;
    enum status status =
        filter_parse_time(text, what, flag == &flag_until ? MOMENT_DAY_END : MOMENT_START,
                          clock_wall_ms(&system_clock), &time_ms, err);

    if (status == ST_OK && text != NULL) {
        client_path_add_query(path, flag->name, units_time(time_ms).text);
    }
    return status;
}

void filters_add_all_but_times(const struct invocation *in, char **path)
{
    client_path_add_query(path, "actor", invocation_value(in, &flag_actor));
    client_path_add_query(path, "commit", invocation_value(in, &flag_commit));
    client_path_add_query(path, "job", invocation_value(in, &flag_job));
    client_path_add_query(path, "kind", invocation_value(in, &flag_kind));
}

enum status filters_add_query(const struct invocation *in, char **path, struct error *err)
{
    enum status status = add_time(in, &flag_since, path, err);

    filters_add_all_but_times(in, path);
    return status == ST_OK ? add_time(in, &flag_until, path, err) : status;
}
