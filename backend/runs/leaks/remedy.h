/* For an entry whose body holds the secret: says which purge removes it, or why it has to stay. */
#pragma once

#include "backend/journal/entry.h"
#include "backend/runs/leaks/leaks.h"
#include "base/text_finder.h"

/* One journal that is being searched. */
struct leak_site {
    const struct leak_query *query;
    struct text_finder *finder;
    json_t *leaks;
    struct name state; /* For variables, that of the entry at hand. */
    const char *journal;
    int64_t head;
    json_t *runs_by_upload; /* Read when it is first needed. */
};

void leak_site_release(struct leak_site *site);

/* Each adds to the site's `leaks`. */
typedef enum status leak_remedy(struct leak_site *site, const struct entry *entry,
                                struct body *body, struct error *err);

leak_remedy remedy_for_version;
leak_remedy remedy_for_refusal;
leak_remedy remedy_for_run_inputs;
leak_remedy remedy_for_run_file;
leak_remedy remedy_for_run_log;
leak_remedy remedy_for_variables;
