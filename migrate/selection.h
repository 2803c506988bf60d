/* Which of a state's older versions are still to bring, and in what order. */
#pragma once

#include "migrate/reading.h"

/* What earlier runs brought from this source. Zeroed means nothing. */
struct earlier {
    json_t *ids;      /* A set. */
    json_t *newest;   /* A version at the target. */
    json_t *finished; /* The newest that finished an import. */
};

/* `history` is the target's, and may be NULL. */
void earlier_init(struct earlier *earlier, const json_t *history, const char *origin);
void earlier_release(struct earlier *earlier);

/* A member of the origin of a version at the target; or NULL. */
const char *origin_member(const json_t *version, const char *key);

struct selection {
    size_t *indexes; /* Into the source's versions. Never the last, which is current. */
    size_t count;
    bool resumes; /* The source's own order shows that these follow what was brought. */
};

enum status selection_init(struct selection *selection, struct reading *reading,
                           const struct earlier *earlier, const struct content *current,
                           struct error *err);
void selection_release(struct selection *selection);
