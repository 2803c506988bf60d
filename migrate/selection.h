/* Which of a state's older versions are still to bring, and in what order. */
#pragma once

#include "migrate/reading.h"

/* What earlier runs brought from this source. Borrows from the history. */
struct earlier {
    json_t *ids;             /* A set. */
    struct version newest;   /* At the target; blank if there is none. */
    struct version finished; /* The newest that finished an import. */
};

/* `history` is the target's, and may be NULL. */
void earlier_init(struct earlier *earlier, const json_t *history, const char *origin);
void earlier_release(struct earlier *earlier);

struct selection {
    size_t *indexes; /* Into the source's versions. Never the last, which is current. */
    size_t count;
    bool resumes; /* The source's own order shows that these follow what was brought. */
};

enum status selection_init(struct selection *selection, struct reading *reading,
                           const struct earlier *earlier, const struct content *current,
                           struct error *err);
void selection_release(struct selection *selection);
