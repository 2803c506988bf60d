/* Brings one entry under the current key. */
#pragma once

#include "backend/journal/journal.h"

struct rekey_job {
    struct key_id target;
    int64_t number;
    bool mac_only;
    bool rewritten;
    char *problem;
};

bool rekey_is_done(const struct entry *entry, const struct rekey_job *job);

/* ST_DAMAGED, ST_REFUSED: as from journal_read_whole. */
enum status rekey_entry(struct journals *journals, const char *journal, struct rekey_job *job,
                        struct error *err);
