/* Reading Redis's replies, whatever their shape, and explaining its errors. */
#pragma once

#include <hiredis.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

#define REDIS_IS_REPLICA                                                                           \
    "it is a replica; name the primary, or use redis+sentinel:// to follow a failover"

/* Each of these takes NULL, and gives NULL, 0 or false for a reply of another shape. */
size_t redis_reply_count(const redisReply *reply);
const redisReply *redis_reply_item(const redisReply *reply, size_t index);
const char *redis_reply_text(const redisReply *reply);
/* From a string of digits. */
bool redis_reply_number(const redisReply *reply, int64_t *number);
/* In an array of keys and values. */
const redisReply *redis_reply_member(const redisReply *reply, const char *key);
bool redis_reply_is_error(const redisReply *reply, const char *prefix);

/* ST_OK, unless the reply is an error: then ST_UNAVAILABLE or ST_FAILED. */
enum status redis_reply_check(const redisReply *reply, struct error *err);
/* The same for the reply to AUTH. Never quotes it, for Redis may repeat the arguments. */
enum status redis_reply_check_login(const redisReply *reply, struct error *err);

/* For a reply of the wrong shape. ST_FAILED. */
enum status redis_reply_unexpected(struct error *err);
