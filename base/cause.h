/* The one table of errors that a caller can be given: the `error` of a reply, and its status. */
#pragma once

#define CAUSES(X)                                                                                  \
    X(BAD_REQUEST, "bad_request", 400)                                                             \
    X(BAD_NAME, "bad_name", 400)                                                                   \
    X(UNKNOWN_PATH, "unknown_path", 400)                                                           \
    X(MALFORMED, "malformed", 400)                                                                 \
    X(UNAUTHENTICATED, "unauthenticated", 401)                                                     \
    X(FORBIDDEN, "forbidden", 403)                                                                 \
    X(NO_STATE, "no_state", 404)                                                                   \
    X(NO_VERSION, "no_version", 404)                                                               \
    X(NO_REFUSAL, "no_refusal", 404)                                                               \
    X(NO_RESOURCE, "no_resource", 404)                                                             \
    X(NO_WORKSPACE, "no_workspace", 404)                                                           \
    X(NO_TOKEN, "no_token", 404)                                                                   \
    X(NO_RUN, "no_run", 404)                                                                       \
    X(NO_ACTOR, "no_actor", 404)                                                                   \
    X(NO_VARIABLE, "no_variable", 404)                                                             \
    X(WRONG_METHOD, "wrong_method", 405)                                                           \
    X(TOO_SLOW, "too_slow", 408)                                                                   \
    X(STALE_SERIAL, "stale_serial", 409)                                                           \
    X(AFTER_REFUSAL, "after_refusal", 409)                                                         \
    X(NOT_LOCKED, "not_locked", 409)                                                               \
    X(HEAD_MOVED, "head_moved", 409)                                                               \
    X(CHANGED, "changed", 409)                                                                     \
    X(CALLER_CHANGED, "caller_changed", 409)                                                       \
    X(NOT_RESTORABLE, "not_restorable", 409)                                                       \
    X(WRONG_LOCK, "wrong_lock", 409)                                                               \
    X(SERIAL_EXHAUSTED, "serial_exhausted", 409)                                                   \
    X(STATE_EXISTS, "state_exists", 409)                                                           \
    X(TOKEN_EXISTS, "token_exists", 409)                                                           \
    X(NOT_EMPTY, "not_empty", 409)                                                                 \
    X(TOO_MANY_LOGINS, "too_many_logins", 409)                                                     \
    X(TOO_MANY_SIGN_INS, "too_many_sign_ins", 409)                                                 \
    X(PROTECTED, "protected", 409)                                                                 \
    X(RUN_CONFLICT, "run_conflict", 409)                                                           \
    X(JOB_LOST, "job_lost", 410)                                                                   \
    X(LOCK_LOST, "lock_lost", 410)                                                                 \
    X(SUPERSEDED, "superseded", 410)                                                               \
    X(PURGED, "purged", 410)                                                                       \
    X(LINEAGE_MISMATCH, "lineage_mismatch", 412)                                                   \
    X(TOO_LARGE, "too_large", 413)                                                                 \
    X(NOT_A_STATE, "not_a_state", 422)                                                             \
    X(OPAQUE, "opaque", 422)                                                                       \
    X(LOCKED, "locked", 423)                                                                       \
    X(LOCK_REQUIRED, "lock_required", 428)                                                         \
    X(DAMAGED, "damaged", 500)                                                                     \
    X(KEY_MISSING, "key_missing", 500)                                                             \
    X(UNAVAILABLE, "unavailable", 503)                                                             \
    X(REWOUND, "rewound", 503)                                                                     \
    X(IMPORTING, "importing", 503)                                                                 \
    X(BUSY, "busy", 503)

enum cause {
    CAUSE_NONE,
#define X(id, name, http_status) CAUSE_##id,
    CAUSES(X)
#undef X
};

const char *cause_name(enum cause cause);
unsigned cause_http_status(enum cause cause);
/* CAUSE_NONE if there is none of that name. */
enum cause cause_named(const char *name);
