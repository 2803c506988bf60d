#include "agent/inflater.h"

enum {
    STEP_BYTES = 64 * 1024,
    GZIP_WINDOW = MAX_WBITS + 16,
};

void inflater_init(struct inflater *inflater, struct span packed, uint64_t max_bytes)
{
    *inflater = (struct inflater){.rest = packed,
                                  .is_gzip = span_starts_with(packed, "\x1f\x8b"),
                                  .max_bytes = max_bytes,
                                  .step = mem_resize(NULL, STEP_BYTES, 1)};
    mem_check(inflateInit2(&inflater->stream, GZIP_WINDOW) == Z_OK ? inflater : NULL);
}

void inflater_release(struct inflater *inflater)
{
    inflateEnd(&inflater->stream);
    free(inflater->step);
}

const char *inflater_next(struct inflater *inflater, struct span *step)
{
    z_stream *stream = &inflater->stream;

    if (!inflater->is_gzip) {
        *step = inflater->rest;
        inflater->rest.len = 0;
        return NULL;
    }
    if (inflater->given_bytes > inflater->max_bytes) {
        inflater->is_over = true;
        return "too large";
    }
    stream->next_out = (Bytef *)inflater->step;
    stream->avail_out = STEP_BYTES;
    while (stream->avail_out == STEP_BYTES && !(inflater->is_whole && inflater->rest.len == 0)) {
        struct span piece = span_slice(inflater->rest, 0, STEP_BYTES);

        /* A gzip file can be several, end to end. */
        if (inflater->is_whole) {
            inflateReset(stream);
        }
        stream->next_in = (Bytef *)piece.data;
        stream->avail_in = (uInt)piece.len;
        int result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END) {
            return stream->msg != NULL ? stream->msg : "cut short";
        }
        inflater->rest = span_slice(inflater->rest, piece.len - stream->avail_in, SIZE_MAX);
        inflater->is_whole = result == Z_STREAM_END;
    }
    *step = (struct span){inflater->step, STEP_BYTES - stream->avail_out};
    inflater->given_bytes += step->len;
    return NULL;
}
