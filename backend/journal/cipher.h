/* AES-256-GCM. What it makes is a box: a random nonce, the ciphertext, and the tag. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

enum {
    CIPHER_KEY_SIZE = 32,
    CIPHER_NONCE_SIZE = 12,
    CIPHER_TAG_SIZE = 16,
    CIPHER_BOX_EXTRA = CIPHER_NONCE_SIZE + CIPHER_TAG_SIZE
};

struct cipher_key {
    unsigned char bytes[CIPHER_KEY_SIZE];
};

/* Adds the box to `out`. It opens only with the same `context`, which it does not hold. */
void cipher_encrypt(const struct cipher_key *key, struct span context, struct span plain,
                    struct buf *out);

/* In place: the plain bytes then follow the nonce, and are CIPHER_BOX_EXTRA fewer than `len`.
 * False if the key, the context or any byte is another. */
bool cipher_decrypt(const struct cipher_key *key, struct span context, char *box, size_t len);
