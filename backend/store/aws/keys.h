/* One set of AWS credentials. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

struct aws_keys {
    char *id;
    char *secret;
    char *token;        /* NULL for long-term keys. */
    int64_t expires_ms; /* 0: not known to expire. */
};

/* Copies them. False, with `keys` untouched, if the id or the secret is missing, or if any could
 * not go into a header. An empty token is none. */
bool aws_keys_set(struct aws_keys *keys, const char *id, const char *secret, const char *token,
                  int64_t expires_ms);
void aws_keys_release(struct aws_keys *keys);

/* Adds a service's error text, made fit for a message: short, printable, and without any word that
 * holds one of `keys` or is long enough to be a signature or a token, and is no ARN. */
void aws_keys_add_redacted(struct buf *out, const struct aws_keys *keys, const char *text);
