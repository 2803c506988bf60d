/* Unpacks one layer of gzip in constant memory. Several members, end to end, count as one file. */
#pragma once

#include <zlib.h>

#include "base/buf.h"

struct gunzip {
    z_stream stream;
    struct span input; /* Borrowed. Set it to the next packed bytes whenever it is used up. */
    bool is_whole;     /* The input so far ends where a member ends. If not, it is cut short. */
    char *output;
};

/* Whether a file that starts with these two or more bytes is gzip. */
bool gunzip_recognizes(struct span start);

void gunzip_init(struct gunzip *gunzip);
/* Also takes a zeroed one. */
void gunzip_release(struct gunzip *gunzip);

/* Gives the next plain bytes, which last until the next call, or none once `input` is used up.
 * False if the input is damaged. */
bool gunzip_next(struct gunzip *gunzip, struct span *plain);
