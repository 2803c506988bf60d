#include "agent/mask.h"

#include <string.h>

void mask_release(struct mask *mask)
{
    strings_release(&mask->secrets);
    buf_release(&mask->held);
}

/* The length of the longest secret that `text` starts with; SIZE_MAX if more text must decide. */
static size_t match(const struct strings *secrets, struct span text, bool is_last)
{
    size_t longest = 0;

    for (size_t i = 0; i < secrets->count; i++) {
        const char *secret = secrets->items[i];
        size_t same = 0;

        while (same < text.len && secret[same] != '\0' && secret[same] == text.data[same]) {
            same++;
        }
        if (secret[same] == '\0') {
            longest = same > longest ? same : longest;
        } else if (same == text.len && !is_last) {
            return SIZE_MAX;
        }
    }
    return longest;
}

void mask_add(struct mask *mask, struct span piece, bool is_last, struct buf *out)
{
    SCOPED(buf) all = {0};

    buf_move(&all, &mask->held);
    buf_add(&all, piece);
    for (struct span rest = buf_span(&all); rest.len > 0;) {
        size_t len = match(&mask->secrets, rest, is_last);

        if (len == SIZE_MAX) {
            buf_add(&mask->held, rest);
            return;
        }
        buf_add(out, len > 0 ? SPAN("***") : span_slice(rest, 0, 1));
        rest = span_slice(rest, len > 0 ? len : 1, SIZE_MAX);
    }
}
