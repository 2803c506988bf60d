/* Anybody who can sign in adds to the journals of sessions and logins, which never shrink. So each
 * person may add only so much in a day, which runs from midnight UTC. */
#pragma once

#include "base/doc.h"

int64_t daily_limit_day(int64_t time_ms);
int64_t daily_limit_day_of_record(const json_t *record);

/* Whose limit a record counts against, for the caller to free. A stored token that is made again
 * under its old name is another person. */
char *daily_limit_person(const json_t *record);
bool daily_limit_is_shared(const json_t *record, const json_t *other);
