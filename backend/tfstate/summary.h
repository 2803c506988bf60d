/* Reads what the ledger must know of a state, from a stream, in constant memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

#define TFSTATE_SERIAL_MAX ((INT64_C(1) << 53) - 1)

enum {
    TFSTATE_LINEAGE_SIZE = 1025,
    TFSTATE_CLIENT_SIZE = 65,
    TFSTATE_DEPTH_DEFAULT = 1000
};

/* Where a value's bytes are in the state. `len` is 0 if there is no such value. */
struct tfstate_extent {
    int64_t offset;
    int64_t len;
};

struct tfstate_summary {
    int64_t serial;
    char lineage[TFSTATE_LINEAGE_SIZE];       /* Decoded UTF-8; empty if there is none. */
    char client_version[TFSTATE_CLIENT_SIZE]; /* From "terraform_version", clipped; or empty. */
    int64_t format;                           /* From "version"; 0 if encrypted or not a number. */
    bool encrypted;                           /* An envelope of OpenTofu's state encryption. */
    int64_t resources;                        /* Managed instances; -1 if that cannot be told. */
    struct tfstate_extent serial_at;
    struct tfstate_extent outputs_at; /* The root module's outputs, an object. */
};

struct tfstate_reader *tfstate_reader_new(size_t depth_max);
void tfstate_reader_free(struct tfstate_reader *reader);

/* Takes the next bytes, cut anywhere. After a fault it ignores the rest. */
void tfstate_reader_add(struct tfstate_reader *reader, struct span bytes);

/* ST_REFUSED: CAUSE_MALFORMED (not JSON, or cut short), CAUSE_TOO_LARGE (nested too deep) or
 * CAUSE_NOT_A_STATE. The message gives positions and key names, never a value. */
enum status tfstate_reader_finish(struct tfstate_reader *reader, struct tfstate_summary *summary,
                                  struct error *err);
