#include "base/gunzip.h"

enum {
    PIECE_BYTES = 64 * 1024,
    GZIP_ONLY = MAX_WBITS + 16,
};

bool gunzip_recognizes(struct span start)
{
    return span_starts_with(start, "\x1f\x8b");
}

void gunzip_init(struct gunzip *gunzip)
{
    *gunzip = (struct gunzip){.output = mem_resize(NULL, PIECE_BYTES, 1)};
    mem_check(inflateInit2(&gunzip->stream, GZIP_ONLY) == Z_OK ? gunzip : NULL);
}

void gunzip_release(struct gunzip *gunzip)
{
    inflateEnd(&gunzip->stream);
    free(gunzip->output);
}

bool gunzip_next(struct gunzip *gunzip, struct span *plain)
{
    z_stream *stream = &gunzip->stream;
    int result = Z_OK;

    stream->next_out = (Bytef *)gunzip->output;
    stream->avail_out = PIECE_BYTES;
    /* Z_BUF_ERROR says that zlib needs more input. */
    while (stream->avail_out == PIECE_BYTES && result != Z_BUF_ERROR &&
           !(gunzip->is_whole && gunzip->input.len == 0)) {
        struct span piece = span_slice(gunzip->input, 0, PIECE_BYTES);

        if (gunzip->is_whole) {
            inflateReset(stream);
        }
        stream->next_in = (Bytef *)piece.data;
        stream->avail_in = (uInt)piece.len;
        result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) {
            return false;
        }
        gunzip->input = span_slice(gunzip->input, piece.len - stream->avail_in, SIZE_MAX);
        gunzip->is_whole = result == Z_STREAM_END;
    }
    *plain = (struct span){gunzip->output, PIECE_BYTES - stream->avail_out};
    return true;
}
