/* The steps of a verbatim copy that concern one object. */
#pragma once

#include "base/digest.h"
#include "migrate/copy.h"

enum copy_action {
    COPY_NOTHING,
    COPY_ADD,
    COPY_REPLACE,  /* The same record, with another seal or body. */
    COPY_DIVERGED, /* The copy has another record there. */
    COPY_UNREADABLE,
};

struct copy_entry {
    const char *journal;
    int64_t number;
    enum copy_action action;
    char *problem;

    bool has_record; /* In the source. These two are then set. */
    struct sha256 record;
    struct sha256 previous; /* Zero if it names none. */

    bool written;
    struct sha256 object; /* Of what was written. */
};

struct copy_rules {
    bool whole;      /* Compare bodies too, since an earlier run never read them back. */
    const char *key; /* The source's key in use; NULL if it has none, or the copy has its own. */
};

/* Sets the action for a number that the copy may have. Only reads. */
enum status copy_entry_compare(const struct copy_plan *plan, struct copy_rules rules,
                               struct copy_entry *entry, struct error *err);

/* Does the action, and checks the object as far as is possible without a key. */
enum status copy_entry_write(const struct copy_plan *plan, struct copy_rules rules,
                             struct copy_entry *entry, struct error *err);

enum status copy_entry_read_back(const struct copy_plan *plan, const struct copy_entry *entry,
                                 struct error *err);

/* Creates an object in the copy, or with a `tag` replaces one, and waits out failures.
 * ST_CHANGED: somebody else has written it. */
enum status copy_put(const struct copy_plan *plan, const char *key, const char *tag,
                     struct span bytes, struct error *err);
