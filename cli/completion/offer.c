#include "cli/completion/offer.h"

#include <string.h>

enum offer offer_for(const char *shape, struct buf *words)
{
    if (shape == NULL) {
        return OFFER_NOTHING;
    }
    if (strstr(shape, "FILE") != NULL || strstr(shape, "DIR") != NULL) {
        return OFFER_FILES;
    }
    if (strchr(shape, '|') == NULL || strpbrk(shape, " [") != NULL) {
        return OFFER_NOTHING;
    }
    for (; *shape != '\0'; shape++) {
        buf_add_char(words, (char)(*shape == '|' ? ' ' : *shape));
    }
    return OFFER_WORDS;
}
