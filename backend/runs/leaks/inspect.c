#include "backend/runs/leaks/inspect.h"

#include <archive.h>

#include "base/gunzip.h"

enum {
    BLOCK_BYTES = 64 * 1024,
    /* A plan's bundle has the saved plan, which has the configuration's files. */
    DEPTH_MAX = 4,
    UNPACKED_MAX_BYTES = 1024 * 1024 * 1024,
};

struct inspection {
    struct text_finder *finder;
    int64_t unpacked;
    bool is_partial;
};

/* The body itself, or the current file of `archive`. */
struct source {
    struct inspection *inspection;
    struct body_reader *body;
    struct archive *archive;
    char *block;
    size_t len;
    bool is_unread; /* The block has not been given to libarchive yet. */
};

static void add_to_finder(void *finder, struct span bytes)
{
    text_finder_add(finder, bytes);
}

void inspect_plain(struct text_finder *finder, struct body *body)
{
    body_visit(body, add_to_finder, finder);
}

void inspect_json(struct text_finder *finder, const json_t *value)
{
    SCOPED(buf) text = {0};

    doc_dump(value, &text);
    text_finder_add(finder, buf_span(&text));
}

static bool inspection_is_over(struct inspection *inspection)
{
    inspection->is_partial |= inspection->unpacked > UNPACKED_MAX_BYTES;
    return inspection->unpacked > UNPACKED_MAX_BYTES || text_finder_has_found(inspection->finder);
}

static bool read_block(struct source *source)
{
    struct inspection *inspection = source->inspection;
    la_ssize_t len = 0;

    if (!inspection_is_over(inspection)) {
        len = source->body != NULL
                  ? (la_ssize_t)body_reader_read(source->body, source->block, BLOCK_BYTES)
                  : archive_read_data(source->archive, source->block, BLOCK_BYTES);
    }
    inspection->is_partial |= len < 0;
    source->len = len < 0 ? 0 : (size_t)len;
    inspection->unpacked += (int64_t)source->len;
    return source->len > 0;
}

static la_ssize_t give_block(struct archive *reader, void *self, const void **block)
{
    struct source *source = self;

    (void)reader;
    if (!source->is_unread) {
        read_block(source);
    }
    source->is_unread = false;
    *block = source->block;
    return (la_ssize_t)source->len;
}

static struct archive *open_archive(struct source *source)
{
    struct archive *reader = mem_check(archive_read_new());

    archive_read_support_filter_gzip(reader);
    archive_read_support_format_tar(reader);
    archive_read_support_format_zip_streamable(reader);
    archive_read_support_format_raw(reader);
    source->is_unread = true;
    if (archive_read_open(reader, source, NULL, give_block, NULL) != ARCHIVE_OK) {
        source->inspection->is_partial = true;
        archive_read_free(reader);
        return NULL;
    }
    return reader;
}

static bool next_file(struct inspection *inspection, struct archive *reader)
{
    struct archive_entry *file = NULL;

    if (reader == NULL || inspection_is_over(inspection)) {
        return false;
    }
    int result = archive_read_next_header(reader, &file);
    inspection->is_partial |= result < ARCHIVE_WARN;
    inspection->unpacked += BLOCK_BYTES / 16; /* So that empty files count too. */
    return result == ARCHIVE_OK || result == ARCHIVE_WARN;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it. */
static void inspect_source(struct source source, int depth)
{
    struct inspection *inspection = source.inspection;
    SCOPED_FREE char *block = mem_resize(NULL, BLOCK_BYTES, 1);

    source.block = block;
    read_block(&source);

    struct span start = {block, source.len};
    bool is_archive = gunzip_recognizes(start) || span_starts_with(start, "PK\3\4");
    if (!is_archive || depth == DEPTH_MAX) {
        inspection->is_partial |= is_archive;
        do {
            text_finder_add(inspection->finder, (struct span){block, source.len});
        } while (source.len > 0 && read_block(&source));
        /* What ends one file must not begin an escape in the next. */
        text_finder_add(inspection->finder, SPAN("\0"));
        return;
    }
    struct archive *reader = open_archive(&source);
    while (next_file(inspection, reader)) {
        inspect_source((struct source){inspection, .archive = reader}, depth + 1);
    }
    archive_read_free(reader);
}

bool inspect_archive(struct text_finder *finder, struct body *body)
{
    struct inspection inspection = {.finder = finder};
    struct body_reader *reader = body_reader_new(body);

    inspect_source((struct source){&inspection, .body = reader}, 0);
    body_reader_free(reader);
    return !inspection.is_partial;
}
