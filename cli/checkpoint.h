/* The text that holds a store's heads. docs/reference/integrity.md gives its form. */
#pragma once

#include "base/doc.h"
#include "base/error.h"
#include "base/random.h"

enum {
    CHECKPOINT_MAX_BYTES = 256 * 1024 * 1024
};

struct checkpoint {
    char store[RANDOM_ID_SIZE];
    json_t *heads; /* By journal: {"number", "record"}. A damaged head has no record. */
};

void checkpoint_release(struct checkpoint *checkpoint);

/* The parts, in order. `head` has "number" and perhaps "record". */
void checkpoint_add_start(struct buf *out, const char *store);
void checkpoint_add_head(struct buf *out, const char *journal, const json_t *head);
void checkpoint_add_end(struct buf *out, size_t heads);

/* ST_INVALID: the message names the line, and quotes nothing: the file may be a state. */
enum status checkpoint_parse(struct span text, struct checkpoint *checkpoint, struct error *err);
