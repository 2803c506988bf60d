#pragma once

#include <stdatomic.h>

#include "backend/journal/ranges.h"
#include "migrate/repair/repair.h"

/* What shows that the copy's record is the one that this store had. */
enum voucher {
    VOUCHER_NONE,
    VOUCHER_OWN_RECORD, /* The damage has left the same record here. */
    VOUCHER_NEXT_ENTRY,
    VOUCHER_KNOWN_HEAD,
    VOUCHER_MAC,
};

/* An entry that verify has found fault with. */
struct repair_entry {
    int64_t number;
    bool is_missing;
    char *tag;          /* Of the object here, unless it is missing. */
    struct entry here;  /* It has no record unless that is intact and authentic. */
    bool is_sound_here; /* The object passes its own checks. */

    struct entry copy;
    char *body_fault; /* Why the copy's body cannot be used; or NULL. */

    enum voucher voucher;
    bool is_vouched_for; /* Set once for all threads, before any order is looked for. */
    struct entry order;  /* That has removed its body. Number 0 if none has. */
    char *problem;       /* Why it is left as it is; or NULL. */
    bool is_written;
};

struct repair_journal {
    char *name;
    json_t *suspects;             /* The ranges of numbers that have findings. */
    struct repair_entry *entries; /* Ascending. Those of the suspects that the copy may have. */
    size_t count;
    struct range beyond_copy; /* Suspects that are later than the copy's last entry. */
};

struct repair {
    struct repair_options options;
    struct repair_journal *journals;
    size_t count;
    json_t *indexes; /* In `journals`, by name. */
    _Atomic int64_t written;
};

static inline bool repair_is_planned(const struct repair_entry *entry)
{
    return entry->voucher != VOUCHER_NONE && entry->problem == NULL;
}

/* entry.c */

void repair_entry_release(struct repair_entry *entry);
/* Takes over `problem`. An earlier one stays. */
void repair_entry_leave(struct repair_entry *entry, char *problem);
/* NULL if the journal, which may be NULL too, has no such suspect. */
struct repair_entry *repair_find_entry(const struct repair_journal *journal, int64_t number);
/* Reads both objects. */
enum status repair_entry_examine(const struct repair *repair, const char *journal,
                                 struct repair_entry *entry, struct error *err);
/* Whether the copy's seal has to be made anew, because it is not under the key in use. */
bool repair_needs_new_seal(const struct repair *repair, const struct entry *copy);
enum status repair_entry_write(const struct repair *repair, const struct repair_journal *journal,
                               struct repair_entry *entry, struct error *err);

/* vouch.c: gives each examined entry its voucher, or its problem. */
enum status repair_vouch(const struct repair *repair, struct repair_journal *journal,
                         struct error *err);

/* purges.c: gives each planned entry the order that has removed its body. Leaves it out if that
 * cannot be told. The journal of the orders is taken as it will be after the repair. */
enum status repair_find_orders(const struct repair *repair, struct repair_journal *journal,
                               struct error *err);
