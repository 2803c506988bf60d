/* Takes a signed JWT apart. Nothing in it can be believed until its signature is checked. */
#pragma once

#include "base/doc.h"
#include "base/error.h"

enum {
    JWT_MAX_BYTES = 16 * 1024,
    JWT_LEEWAY_MS = 60 * 1000 /* For clocks that disagree. */
};

struct jwt_algorithm {
    const char *name;
    const char *key_type; /* "RSA", or the name of a curve. */
    const char *digest;   /* NULL if the scheme has its own. */
    bool pss;
    size_t ecdsa_bytes; /* Of each half of an ECDSA signature; 0 for other schemes. */
};

struct jwt {
    json_t *header;
    json_t *claims;
    const struct jwt_algorithm *algorithm; /* Never `none`, nor one with a shared secret. */
    const char *key_id;                    /* May be NULL. */
    struct span signed_part;               /* Borrowed from the text. */
    struct buf signature;
    int64_t expires_ms; /* Above 0. */
    int64_t not_before_ms;
    int64_t issued_ms; /* These two are 0 if the JWT does not say. */
};

void jwt_release(struct jwt *jwt);

/* Fills a zeroed `jwt`, which is to be released in any case.
 * ST_REFUSED: CAUSE_UNAUTHENTICATED. The message quotes nothing of `text`. */
enum status jwt_parse(struct span text, struct jwt *jwt, struct error *err);
