/* What a shell can offer for a value, judged by the shape that stands for it in help. */
#pragma once

#include "base/buf.h"

enum offer {
    OFFER_NOTHING,
    OFFER_FILES,
    OFFER_WORDS,
};

/* Takes a flag's shape or a command's operands, or NULL. With OFFER_WORDS, adds them to `words`
 * with spaces between. */
enum offer offer_for(const char *shape, struct buf *words);
