/* An OIDC issuer on loopback, with discovery and a key set, that signs whatever it is given. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/doc.h"
#include "tests/support/mock_http.h"

#define ISSUER_AUDIENCE "https://state.example.com"
#define ISSUER_SUBJECT "repo:acme/app:ref:refs/heads/main"
#define ISSUER_LIFETIME_MS 300000

enum issuer_key {
    ISSUER_RSA,
    ISSUER_RSA_1024,
    ISSUER_P256,
    ISSUER_P256_OTHER,
    ISSUER_P384,
    ISSUER_P521,
    ISSUER_ED25519,
    ISSUER_KEY_COUNT
};

struct issuer {
    struct mock_http *mock;
    const char *url;
    pthread_mutex_t mutex; /* Held while it answers, so a test can hold an answer back. */
    json_t *discovery;     /* These two may be edited between calls. */
    json_t *keys;          /* The list that it publishes at /keys. */
    atomic_bool down;      /* Answers 502. */
    atomic_int key_requests;
    atomic_uint turns;
    mock_handler *other_paths; /* If set, answers the rest, such as a token endpoint. */
    void *other_paths_self;
};

/* Publishes no key yet. */
struct issuer *issuer_start(void);
void issuer_stop(struct issuer *issuer);

/* Orders edits against the issuer's threads, which a socket alone does not do for ThreadSanitizer.
 * Due before and after each call that may reach it. */
void issuer_take_turn(struct issuer *issuer);

/* Returns the published key, borrowed, for editing. */
json_t *issuer_publish(struct issuer *issuer, enum issuer_key key, const char *key_id);

/* iss, aud, sub, iat, nbf and exp, and `repository`. For json_decref. */
json_t *issuer_claims(const struct issuer *issuer, int64_t now_ms);

/* A JWT to free, signed as `algorithm` says, whatever the `header`, which is JSON text, claims. */
char *issuer_sign(enum issuer_key key, const char *algorithm, const char *header,
                  const json_t *claims);
