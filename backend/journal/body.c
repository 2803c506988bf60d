#include "backend/journal/body.h"

#include <assert.h>
#include <zstd.h>

#include "base/budget.h"
#include "base/stream_fanout.h"

enum {
    /* Level -1 is no faster on states, and stores a quarter more. */
    COMPRESSION_LEVEL = 1,
    PIECE_BYTES = 64 * 1024,
    /* We write windows of 512 KiB, and `zstd -19` of 8 MiB. A reader holds one in memory. */
    WINDOW_LOG_MAX = 23,
    /* What zstd allocates at our level. */
    PACKING_BYTES = 1400 * 1024,
    UNPACKING_BYTES = 1024 * 1024,
    LARGE_BYTES = 8 * 1024 * 1024
};

struct body_writer {
    struct fanout *fanout;
    ZSTD_CCtx *zstd;
    struct digest digest;
    struct digest *md5;
    struct buf packed;
    int64_t size;
};

struct body_reader {
    struct body *body;
    ZSTD_DCtx *zstd;
    int64_t zstd_bytes;
    ZSTD_inBuffer input;
    bool ended;
};

static struct body *body_new(struct buf *storage, size_t offset, int64_t size)
{
    struct body *body = mem_alloc(sizeof(*body));

    buf_move(&body->storage, storage);
    body->packed = span_slice(buf_span(&body->storage), offset, SIZE_MAX);
    body->size = size;
    body->references = 1;
    body->reader_bytes = UNPACKING_BYTES;
    return body;
}

struct body *body_share(struct body *body)
{
    body->references++;
    return body;
}

void body_free(struct body *body)
{
    if (body != NULL && --body->references == 0) {
        buf_release(&body->storage);
        free(body);
    }
}

void body_free_at(struct body **body)
{
    body_free(*body);
}

/* Without a share: the body must outlive it. */
static struct body_reader *borrowing_reader_new(const struct body *body)
{
    struct body_reader *reader = mem_alloc(sizeof(*reader));

    reader->zstd = mem_check(ZSTD_createDCtx());
    ZSTD_DCtx_setParameter(reader->zstd, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
    reader->zstd_bytes = (int64_t)body->reader_bytes;
    mem_count(reader->zstd_bytes);
    reader->input = (ZSTD_inBuffer){body->packed.data, body->packed.len, 0};
    return reader;
}

struct body_reader *body_reader_new(struct body *body)
{
    struct body_reader *reader = borrowing_reader_new(body);

    reader->body = body_share(body);
    return reader;
}

void body_reader_free(struct body_reader *reader)
{
    if (reader != NULL) {
        ZSTD_freeDCtx(reader->zstd);
        mem_count(-reader->zstd_bytes);
        body_free(reader->body);
        free(reader);
    }
}

size_t body_reader_read(struct body_reader *reader, char *room, size_t len)
{
    ZSTD_outBuffer output = {room, len, 0};

    while (!reader->ended && output.pos < len) {
        size_t progress = reader->input.pos + output.pos;
        size_t result = ZSTD_decompressStream(reader->zstd, &output, &reader->input);

        if (ZSTD_isError(result)) {
            return 0;
        }
        reader->ended = result == 0;
        if (reader->input.pos + output.pos == progress) {
            break;
        }
    }
    return output.pos;
}

/* True if the frame is whole, is all that there is, and holds `size` bytes. */
static bool unpack(const struct body *body, void (*take)(void *self, struct span bytes), void *self,
                   size_t *reader_bytes)
{
    struct body_reader *reader = borrowing_reader_new(body);
    SCOPED_FREE char *piece = mem_resize(NULL, PIECE_BYTES, 1);
    int64_t total = 0;
    size_t len = 0;

    while (total <= body->size && (len = body_reader_read(reader, piece, PIECE_BYTES)) > 0) {
        total += (int64_t)len;
        take(self, (struct span){piece, len});
    }
    bool sound = reader->ended && reader->input.pos == reader->input.size && total == body->size;
    *reader_bytes = ZSTD_sizeof_DCtx(reader->zstd);
    body_reader_free(reader);
    return sound;
}

void body_visit(struct body *body, void (*take)(void *self, struct span bytes), void *self)
{
    size_t reader_bytes = 0;
    bool sound = unpack(body, take, self, &reader_bytes);

    assert(sound);
}

static void add_to_digest(void *digest, struct span bytes)
{
    digest_add(digest, bytes);
}

struct body *body_from_packed(struct buf *storage, size_t offset, int64_t size)
{
    struct body *body = body_new(storage, offset, size);
    SCOPED(digest) digest = {0};

    digest_init(&digest, DIGEST_SHA256);
    if (!unpack(body, add_to_digest, &digest, &body->reader_bytes)) {
        body_free(body);
        return NULL;
    }
    digest_finish(&digest, body->digest.bytes);
    return body;
}

static void pack(struct body_writer *writer, struct span bytes, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer input = {bytes.data, bytes.len, 0};
    size_t pending = 0;

    do {
        ZSTD_outBuffer output = {buf_reserve(&writer->packed, PIECE_BYTES), PIECE_BYTES, 0};

        pending = ZSTD_compressStream2(writer->zstd, &output, &input, directive);
        assert(!ZSTD_isError(pending));
        buf_advance(&writer->packed, output.pos);
    } while (input.pos < input.size || (directive == ZSTD_e_end && pending > 0));
}

static void pack_piece(void *writer, struct span bytes)
{
    pack(writer, bytes, ZSTD_e_continue);
}

static void pack_end(void *writer)
{
    pack(writer, SPAN(""), ZSTD_e_end);
}

static void digest_piece(void *self, struct span bytes)
{
    struct body_writer *writer = self;

    if (writer->md5 != NULL) {
        digest_add_both(writer->md5, &writer->digest, bytes);
    } else {
        digest_add(&writer->digest, bytes);
    }
}

struct body_writer *body_writer_new_with(struct body_extras extras)
{
    struct body_writer *writer = mem_alloc(sizeof(*writer));
    struct fanout_stage stages[FANOUT_STAGES_MAX] = {{digest_piece, NULL, writer}};
    size_t count = 1;

    writer->zstd = mem_check(ZSTD_createCCtx());
    mem_count(PACKING_BYTES);
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    /* Lets plain `zstd -d` notice damage, and is the only check of a body served from memory. */
    ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_checksumFlag, 1);
    digest_init(&writer->digest, DIGEST_SHA256);
    writer->md5 = extras.md5;
    if (extras.take != NULL) {
        stages[count++] = (struct fanout_stage){extras.take, NULL, extras.self};
    }
    stages[count++] = (struct fanout_stage){pack_piece, pack_end, writer};
    writer->fanout = fanout_new(stages, count);
    return writer;
}

struct body_writer *body_writer_new(void)
{
    return body_writer_new_with((struct body_extras){0});
}

void body_writer_free(struct body_writer *writer)
{
    if (writer != NULL) {
        fanout_free(writer->fanout);
        ZSTD_freeCCtx(writer->zstd);
        mem_count(-PACKING_BYTES);
        digest_release(&writer->digest);
        buf_release(&writer->packed);
        /* Before a large entry is built, which needs the packed bytes once more. */
        if (writer->size >= LARGE_BYTES) {
            mem_return_spare();
        }
        free(writer);
    }
}

void body_writer_add(struct body_writer *writer, struct span bytes)
{
    fanout_add(writer->fanout, bytes);
    writer->size += (int64_t)bytes.len;
}

struct body *body_writer_finish(struct body_writer *writer)
{
    fanout_finish(writer->fanout);
    fanout_free(writer->fanout);
    writer->fanout = NULL;
    buf_shrink(&writer->packed);

    struct body *body = body_new(&writer->packed, 0, writer->size);
    digest_finish(&writer->digest, body->digest.bytes);
    return body;
}

struct body *body_of_bytes(struct span bytes)
{
    struct body_writer *writer = body_writer_new();

    body_writer_add(writer, bytes);
    struct body *body = body_writer_finish(writer);
    body_writer_free(writer);
    return body;
}

static void add_bytes(void *out, struct span bytes)
{
    buf_add(out, bytes);
}

void body_add_to(struct body *body, struct buf *out)
{
    body_visit(body, add_bytes, out);
}

enum status body_unpack(struct body *body, struct buf *out, struct error *err)
{
    enum status status = budget_grow(out, (size_t)body->size, err);

    if (status == ST_OK) {
        body_add_to(body, out);
    }
    return status;
}

enum status body_parse(struct body *body, json_t **object, struct error *err)
{
    SCOPED(buf) text = {0};
    enum status status = body_unpack(body, &text, err);

    return status == ST_OK ? doc_parse_within_budget(buf_span(&text), object, err) : status;
}
