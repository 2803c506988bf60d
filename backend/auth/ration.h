/* Anybody who can sign in adds to the journals of sessions and logins, which never shrink. So each
 * person has a ration for a day, which runs from midnight UTC. */
#pragma once

#include "base/doc.h"

int64_t ration_day(int64_t time_ms);
int64_t ration_day_of_record(const json_t *record);

/* Whose ration a record draws on, for the caller to free. A stored token that is made again under
 * its old name is another person. */
char *ration_person(const json_t *record);
bool ration_is_shared(const json_t *record, const json_t *other);
