/* The Lua script that makes each call of locks.h one atomic step. */
#pragma once

/* Its keys are two hashes, with a field for each lock and for each witness. Its arguments are the
 * verb, name, ID and time to live; what else the verb takes (the info, the base, "without_base", or
 * a witness's new text); and a witness's name and old text.
 *
 * It answers [OUTCOME, NOW_MS, WITNESS, ITEM...], where the outcome is ok, absent or locked, and an
 * item is a lock as below or a witness's name; or ["damaged", NAME]. All are strings, since Lua
 * would round a large number. */
extern const char redis_script[];

enum redis_script_column {
    REDIS_LOCK_NAME,
    REDIS_LOCK_ID,
    REDIS_LOCK_INFO,
    REDIS_LOCK_BASE, /* Empty if there is none. */
    REDIS_LOCK_TAKEN_MS,
    REDIS_LOCK_RENEWED_MS
};
