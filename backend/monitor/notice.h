/* What a webhook says. A notice is a JSON object, made only of listed members of records and locks,
 * so that it never holds a value from a state. docs/reference/monitoring.md gives the members. */
#pragma once

#include "backend/ledger/observe.h"
#include "lockd/locks.h"

/* These two give NULL if the commit calls for no such notice. */
json_t *notice_of_commit(const struct commit *commit);
json_t *notice_of_drop(const struct commit *commit);

/* `fact` is the same on every node that finds this lock stale, and so is the notice's id. */
json_t *notice_of_stale_lock(const struct lock *lock, const char *fact);

/* The body for a Slack incoming webhook. */
json_t *notice_for_slack(const json_t *notice);
