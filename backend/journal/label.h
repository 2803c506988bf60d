/* What messages call a journal and its entries. Users know versions and events, and not the keys
 * of their objects. A journal that this release does not know is called by its key. */
#pragma once

#include <stdint.h>

struct label {
    char text[400];
};

/* Such as "the versions of prod/app", or "the tokens". It is a plural. */
struct label journal_label(const char *journal);

/* Such as "version 9 of prod/app", or "change 4 of the tokens". */
struct label entry_label(const char *journal, int64_t number);

/* Such as "versions 9 to 12 of prod/app". For one entry, as entry_label. */
struct label entry_range_label(const char *journal, int64_t first, int64_t last);
