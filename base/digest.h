/* SHA-256, MD5 and HMAC, whole or streamed. */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

enum {
    SHA256_SIZE = 32,
    MD5_SIZE = 16
};

struct sha256 {
    unsigned char bytes[SHA256_SIZE];
};

struct sha256_hex {
    char text[2 * SHA256_SIZE + 1];
};

struct sha256 sha256_of(struct span bytes);
struct sha256 sha256_hmac(struct span key, struct span bytes);
struct sha256_hex sha256_to_hex(struct sha256 digest);
bool sha256_from_hex(const char *hex, struct sha256 *digest);
struct span sha256_span(const struct sha256 *digest);
/* In constant time. */
bool sha256_equals(struct sha256 a, struct sha256 b);

enum digest_kind {
    DIGEST_SHA256,
    DIGEST_MD5
};

struct digest {
    struct evp_md_ctx_st *context;
};

void digest_init(struct digest *digest, enum digest_kind kind);
void digest_release(struct digest *digest);
void digest_add(struct digest *digest, struct span bytes);
/* The same as adding to each, but faster for an MD5 and a SHA-256. */
void digest_add_both(struct digest *first, struct digest *second, struct span bytes);
/* Writes SHA256_SIZE or MD5_SIZE bytes. Nothing can be added afterwards. */
void digest_finish(struct digest *digest, unsigned char *out);

/* The same, and adds it in base64, as Content-MD5 has it. */
void digest_finish_base64(struct digest *digest, struct buf *out);
/* The same for bytes that are all at hand. */
void md5_add_base64(struct buf *out, struct span bytes);
