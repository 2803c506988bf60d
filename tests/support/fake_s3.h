/* The bucket `tfstate`, in memory on loopback, for faults that no real server gives on demand. It
 * takes path addressing and checks no signature. */
#pragma once

#include "base/clock.h"
#include "tests/support/mock_http.h"

#define FAKE_S3_KEY_ID "AKIAFAKES3KEYID"
#define FAKE_S3_SECRET "fake-s3-secret"

struct fake_s3;

/* Replies are dated by `clock`. Resets the AWS_* variables so that an S3 store opened next, at
 * s3://tfstate/ANYTHING, reaches this bucket and nothing else. */
struct fake_s3 *fake_s3_start(const struct clock *clock);
void fake_s3_stop(struct fake_s3 *s3);
struct mock_http *fake_s3_http(struct fake_s3 *s3);

/* Overrides the next requests that match. All members may be left zero. */
struct fake_s3_fault {
    const char *method; /* GET, PUT, or LIST for a listing. */
    const char *key;    /* A part of the key, or of a listing's prefix. */
    unsigned skip;      /* Lets this many matches pass first. */
    unsigned times;     /* 0 counts as 1. */

    bool takes_effect; /* A write lands, whatever is answered. */
    unsigned status;   /* 0: the bucket's own reply, which makes a write land too. */
    const char *code;  /* Makes the body an S3 error. */
    const char *body;
    const char *header; /* "Name: value". */
    enum mock_fault fault;
};

/* Faults queue up, and the first that matches applies. Their texts are not copied. */
void fake_s3_inject(struct fake_s3 *s3, struct fake_s3_fault fault);
/* Drops those that have not fired all their times, and says how many they were. */
size_t fake_s3_clear_faults(struct fake_s3 *s3);

/* For what faults cannot say. The hook gets each request that no fault takes, and may call
 * fake_s3_serve before, after or in place of its own work. NULL removes it. */
void fake_s3_set_hook(struct fake_s3 *s3, mock_handler *hook, void *self);
/* What the bucket does by itself. */
void fake_s3_serve(struct fake_s3 *s3, const struct mock_request *request,
                   struct mock_reply *reply);

/* Behind the driver's back, by whole key. */
void fake_s3_put(struct fake_s3 *s3, const char *key, struct span body);
bool fake_s3_get(struct fake_s3 *s3, const char *key, struct buf *body);
void fake_s3_remove(struct fake_s3 *s3, const char *key);
