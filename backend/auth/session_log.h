/* The journal of sign-ins and sign-outs. A session is known by the number of its sign-in, so a node
 * reads only from the oldest session in use onwards, and remembers a bounded amount of that.
 * Safe from any thread. Calls wait out a failing store. */
#pragma once

#include "backend/journal/journal.h"
#include "base/clock.h"
#include "base/doc.h"

#define SESSIONS_JOURNAL "system/sessions"

enum {
    SIGN_INS_PER_DAY_MAX = 200
};

/* Borrows `journals`. */
struct session_log *session_log_new(struct journals *journals, const struct clock *clock);
void session_log_free(struct session_log *log);

/* ST_REFUSED: CAUSE_TOO_MANY_SIGN_INS. A sign-out is never refused. */
enum status session_log_append(struct session_log *log, json_t *fields, int64_t *number,
                               struct error *err);

/* The record, for json_decref. ST_ABSENT: there is none, or it is damaged. */
enum status session_log_read(struct session_log *log, int64_t number, json_t **record,
                             struct error *err);

/* As of at most a second ago, and of all that this node appended.
 * ST_ABSENT: a later entry signs that session out, or is damaged and may have. */
enum status session_log_check_open(struct session_log *log, int64_t number, struct error *err);

/* A record that this node has read before, for json_decref; or NULL. Never waits. */
json_t *session_log_recall(struct session_log *log, int64_t number);
