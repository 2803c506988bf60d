#include "backend/ledger/content.h"

#include <inttypes.h>

#include "backend/ledger/internal.h"
#include "backend/tfstate/bom.h"

/* What was stored stays readable when the depth limit is lowered later. Go stops at 10,000. */
enum {
    STORED_DEPTH_MAX = 10000
};

struct upload {
    struct tfstate_reader *reader;
    struct body_writer *writer;
    struct digest *md5;
    struct bom_filter bom;
};

void content_release(struct content *content)
{
    body_free(content->body);
    content->body = NULL;
}

static void add_to_reader(void *reader, struct span bytes)
{
    tfstate_reader_add(reader, bytes);
}

static void take_piece(void *self, struct span bytes)
{
    struct upload *upload = self;

    body_writer_add(upload->writer, bytes);
}

/* Nothing has reached the writer yet, so the digest is still this thread's. */
static void digest_mark(void *self, struct span mark)
{
    struct upload *upload = self;

    if (upload->md5 != NULL) {
        digest_add(upload->md5, mark);
    }
}

struct upload *upload_new_digesting(const struct ledger *ledger, struct digest *md5)
{
    struct upload *upload = mem_alloc(sizeof(*upload));
    struct tfstate_reader *reader = tfstate_reader_new(ledger->options.depth_max);

    *upload =
        (struct upload){reader,
                        body_writer_new_with((struct body_extras){md5, add_to_reader, reader}),
                        md5,
                        {.take = take_piece, .drop = digest_mark, .self = upload}};
    return upload;
}

struct upload *upload_new(const struct ledger *ledger)
{
    return upload_new_digesting(ledger, NULL);
}

void upload_free(struct upload *upload)
{
    if (upload != NULL) {
        /* First, since its thread may be using the reader. */
        body_writer_free(upload->writer);
        tfstate_reader_free(upload->reader);
        free(upload);
    }
}

void upload_add(struct upload *upload, struct span bytes)
{
    bom_filter_add(&upload->bom, bytes);
}

enum status upload_finish(struct upload *upload, struct content *content, struct error *err)
{
    bom_filter_finish(&upload->bom);

    SCOPED_BODY *body = body_writer_finish(upload->writer);
    enum status status = tfstate_reader_finish(upload->reader, &content->summary, err);

    if (status == ST_OK) {
        content->body = body_share(body);
    }
    return status;
}

enum status content_from_body(struct body *body, struct content *content, struct error *err)
{
    struct tfstate_reader *reader = tfstate_reader_new(STORED_DEPTH_MAX);

    body_visit(body, add_to_reader, reader);
    enum status status = tfstate_reader_finish(reader, &content->summary, err);
    tfstate_reader_free(reader);
    if (status != ST_OK) {
        return error_wrap(err, ST_DAMAGED, "what is stored is not a state");
    }
    content->body = body_share(body);
    return ST_OK;
}

struct splice {
    struct body_writer *writer;
    struct tfstate_extent old;
    struct span replacement;
    int64_t offset; /* Of the next piece. */
};

static void splice_piece(void *self, struct span piece)
{
    struct splice *splice = self;
    int64_t start = splice->old.offset - splice->offset;
    int64_t end = start + splice->old.len;

    if (start > 0) {
        body_writer_add(splice->writer, span_slice(piece, 0, (size_t)start));
    }
    if (start >= 0 && start < (int64_t)piece.len) {
        body_writer_add(splice->writer, splice->replacement);
    }
    body_writer_add(splice->writer, span_slice(piece, end > 0 ? (size_t)end : 0, SIZE_MAX));
    splice->offset += (int64_t)piece.len;
}

void content_set_serial(struct content *content, int64_t serial)
{
    struct tfstate_summary *summary = &content->summary;
    SCOPED_FREE char *digits = mem_printf("%" PRId64, serial);
    struct splice splice = {body_writer_new(), summary->serial_at, span_of(digits), 0};
    int64_t growth = (int64_t)splice.replacement.len - summary->serial_at.len;

    body_visit(content->body, splice_piece, &splice);
    body_free(content->body);
    content->body = body_writer_finish(splice.writer);
    body_writer_free(splice.writer);

    summary->serial = serial;
    summary->serial_at.len += growth;
    if (summary->outputs_at.offset > summary->serial_at.offset) {
        summary->outputs_at.offset += growth;
    }
}

struct content_facts content_facts_of(const struct content *content)
{
    const struct tfstate_summary *summary = &content->summary;

    return (struct content_facts){
        .serial = summary->serial,
        .lineage = summary->lineage,
        .size = content->body->size,
        .resources = summary->resources >= 0 ? summary->resources : NUMBER_NONE,
        .client_version = summary->client_version[0] != '\0' ? summary->client_version : NULL,
        .encrypted = summary->encrypted,
    };
}
