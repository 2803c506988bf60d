/* What a webhook says. A notice is a JSON object, made only of listed members of records and locks,
 * so that it never holds a value from a state. docs/reference/monitoring.md gives the members. */
#pragma once

#include "backend/ledger/observe.h"
#include "lockd/locks.h"

/* Gives NULL if the commit calls for no such notice. */
json_t *notice_of_commit(const struct commit *commit);

/* `commit` has an operation's last version, and the version before its first. */
json_t *notice_of_drop(const struct commit *commit, int64_t first_version, int64_t dropped);

/* `fact` is the same on every node that finds this lock stale, and so is the notice's id. */
json_t *notice_of_stale_lock(const struct lock *lock, const char *fact);

/* The body for a Slack incoming webhook. */
json_t *notice_for_slack(const json_t *notice);
