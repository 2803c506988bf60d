/* A state like a real one on AWS, indented as Terraform does. Ids, ARNs and hashes are random, so
 * that it compresses about as a real state does. */
#pragma once

#include "base/buf.h"
#include "tests/support/dice.h"

/* Every sample has this resource. */
#define SAMPLE_ADDRESS "module.api.aws_instance.first"

struct sample {
    struct buf text;
    struct buf md5; /* In base64, for Content-MD5. */
    struct dice dice;
    int64_t serial;
    size_t serial_offset;
    size_t *revision_offsets; /* One for each resource. */
    size_t resources;
    char first_id[32]; /* Of SAMPLE_ADDRESS. */
};

void sample_init(struct sample *sample, size_t bytes, int64_t seed);
void sample_release(struct sample *sample);

/* Raises the serial and changes one resource. */
void sample_advance(struct sample *sample);
