/* Choosing entries by who made them, when, of what kind, and from which commit or job. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/ledger/records/authorship.h"
#include "base/error.h"
#include "base/moment.h"

/* Borrows its text. */
struct filter {
    const char *actor;  /* NULL: any. */
    const char *kinds;  /* Separated by commas. NULL: any. */
    int64_t since_ms;   /* From this time on, */
    int64_t until_ms;   /* and before this one. */
    const char *commit; /* These two are as context_matches takes them. */
    const char *job;
};

/* Reads an RFC 3339 time, a date in UTC, or a duration that reaches back from `now_ms`. NULL leaves
 * `time_ms` alone. ST_INVALID: the message names `what`. */
enum status filter_parse_time(const char *text, const char *what, enum moment_edge edge,
                              int64_t now_ms, int64_t *time_ms, struct error *err);

bool filter_takes_all(const struct filter *filter);
bool filter_takes_kind(const struct filter *filter, const char *kind);

/* Whether it names a kind of the access log. A filter without kinds takes only changes. */
bool filter_asks_for_accesses(const struct filter *filter);

/* By the actor, or by the person's name in any case of its ASCII letters. */
bool filter_takes_actor(const struct filter *filter, struct authorship by);

/* An event about a lock also passes by that lock's context. */
bool filter_takes_context(const struct filter *filter, const json_t *record);

/* An import goes by when it came here. A damaged entry passes, since it might have. */
bool filter_takes(const struct filter *filter, const struct entry *entry);
