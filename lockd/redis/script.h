/* The Lua script that makes each call of locks.h one atomic step. */
#pragma once

/* Its one key is a hash with a field for each lock. Its arguments are the step (take, set_base,
 * renew, release, get, list or ping), name, ID, time to live, and what else the step takes: the
 * info, the base, or "without_base".
 *
 * It answers [OUTCOME, NOW_MS, LOCK...], where the outcome is ok, absent or locked and a lock is as
 * below; or ["damaged", NAME]. All are strings, since Lua would round a large number. */
extern const char redis_script[];

enum redis_script_column {
    REDIS_LOCK_NAME,
    REDIS_LOCK_ID,
    REDIS_LOCK_INFO,
    REDIS_LOCK_BASE, /* Empty if there is none. */
    REDIS_LOCK_TAKEN_MS,
    REDIS_LOCK_RENEWED_MS
};
