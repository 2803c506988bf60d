/* An entry's body. It is held compressed; its plain bytes only ever pass through in pieces. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/digest.h"
#include "base/doc.h"

/* Never changed once made, so threads may share it. */
struct body {
    struct span packed; /* One zstd frame. */
    int64_t size;       /* This and `digest` are of the plain bytes. */
    struct sha256 digest;
    struct buf storage;
    size_t reader_bytes; /* The memory that each reader of it takes. */
    _Atomic int references;
};

/* Takes over `storage`, whose bytes from `offset` on are the frame. NULL unless they unpack to
 * exactly `size` bytes. */
struct body *body_from_packed(struct buf *storage, size_t offset, int64_t size);

struct body *body_of_bytes(struct span bytes);

/* Each share is freed on its own. */
struct body *body_share(struct body *body);
void body_free(struct body *body);
void body_free_at(struct body **body);
#define SCOPED_BODY __attribute__((cleanup(body_free_at))) struct body

/* Passes the plain bytes to `take`, in order. */
void body_visit(struct body *body, void (*take)(void *self, struct span bytes), void *self);

/* For commands. A node uses the next two. */
void body_add_to(struct body *body, struct buf *out);

/* These hold the plain bytes whole, and so fail as budget_reserve does. The first adds them to
 * `out`. The second gives what doc_parse makes of them. */
enum status body_unpack(struct body *body, struct buf *out, struct error *err);
enum status body_parse(struct body *body, json_t **object, struct error *err);

/* Further work on the plain bytes, which a writer shares out between its threads. It is complete
 * once the writer has finished, and may go on until the writer is freed. */
struct body_extras {
    struct digest *md5;                          /* May be NULL. */
    void (*take)(void *self, struct span bytes); /* May be NULL. */
    void *self;
};

struct body_writer *body_writer_new(void);
struct body_writer *body_writer_new_with(struct body_extras extras);
void body_writer_free(struct body_writer *writer);
void body_writer_add(struct body_writer *writer, struct span bytes);
/* Once only. */
struct body *body_writer_finish(struct body_writer *writer);

/* Takes a share of `body`. */
struct body_reader *body_reader_new(struct body *body);
void body_reader_free(struct body_reader *reader);
/* Returns how much of `room` it filled: all of it, until the body ends. */
size_t body_reader_read(struct body_reader *reader, char *room, size_t len);
