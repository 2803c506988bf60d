/* What an entry's seal guards, and how its body is stored under it. docs/reference/format.md gives
 * the format. */
#pragma once

#include "backend/journal/keys.h"
#include "base/codec.h"
#include "base/digest.h"

#define SEAL_FIELDS(X)                                                                             \
    X(text_or_null, salt)                                                                          \
    X(text_or_null, key)                                                                           \
    X(text_or_null, wrapped)                                                                       \
    X(text, record)                                                                                \
    X(json, purged)                                                                                \
    X(number_or_zero, returned)                                                                    \
    X(text_or_null, store)                                                                         \
    X(text_or_null, mac_key)
CODEC_DECLARE(seal, SEAL_FIELDS)

enum seal_state {
    SEAL_EMPTY, /* It has no salt, as for an entry without a body. */
    SEAL_PLAIN,
    SEAL_OPEN,      /* Encrypted, and the key was at hand. */
    SEAL_NEEDS_KEY, /* Encrypted, under a key that was not. */
    SEAL_BROKEN,    /* Encrypted, and edited or moved from another entry. */
};

struct seal_secrets {
    enum seal_state state;
    struct key_id key_id; /* Empty unless it is encrypted. */
    struct sha256 salt;
    struct cipher_key data_key;
};

/* Wipes them. */
void seal_secrets_release(struct seal_secrets *secrets);

bool seal_has_salt(const struct seal_secrets *secrets);

/* Puts `salt` into `seal`: as it is if `key` is NULL, or else wrapped with a new data key. */
void seal_make(json_t *seal, const struct sha256 *record_hash, const struct key *key,
               const struct sha256 *salt, struct seal_secrets *secrets);

/* `keys` may be NULL. */
void seal_open(const json_t *seal, const struct sha256 *record_hash, const struct keys *keys,
               struct seal_secrets *secrets);

/* Adds a body's zstd frame to `object`, in the form that the seal calls for. */
void seal_add_body(const struct seal_secrets *secrets, const char *write_id, struct span packed,
                   struct buf *object);

/* The reverse, in place: the body starts at `*offset`, and afterwards its zstd frame does. False if
 * it was cut, edited or moved from another entry. */
bool seal_open_body(const struct seal_secrets *secrets, const char *write_id, struct buf *object,
                    size_t *offset);

enum mac_state {
    MAC_NONE,
    MAC_VALID,
    MAC_NEEDS_KEY,
    MAC_OTHER_STORE,
    MAC_WRONG,
};

/* The MAC is over all the rest of the seal. So it covers the record's hash, and through the record
 * the entry's journal, its number and its body. */
struct seal_mac {
    enum mac_state state;
    struct key_id key_id; /* Empty with MAC_NONE. */
};

/* Adds the seal's text to `text`, which is empty. Unless `key` is NULL, it ends in a new MAC. */
void seal_dump(json_t *seal, const struct key *key, struct buf *text);

/* `seal` was parsed from `text`. `keys` may be NULL. */
struct seal_mac seal_check_mac(const json_t *seal, struct span text, const struct keys *keys);
