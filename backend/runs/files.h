/* Configurations, and the files that a plan leaves: the journal `run-files`. */
#pragma once

#include "backend/runs/book.h"

#define FORM_BUNDLE "bundle"
#define FORM_JSON "json"
#define FORM_REDACTED "redacted"

/* `number` may be NULL. Takes over `fields`. */
enum status files_append(struct runs *runs, const struct name *name, json_t *fields,
                         const struct body *body, int64_t *number, struct error *err);

enum status files_count(struct runs *runs, const struct name *name, int64_t *count,
                        struct error *err);

/* The number of the configuration whose upload came last; 0 if there is none. */
enum status files_last_uploaded(struct runs *runs, const struct name *name, int64_t *number,
                                struct error *err);

/* As runs_get_configuration. `upload` becomes the entry that has its bytes, or 0. */
enum status files_find_configuration(struct runs *runs, const struct name *name, int64_t number,
                                     struct configuration *configuration, int64_t *upload,
                                     struct error *err);

/* False for none, and for one of a deleted workspace. `workspace` is from runs_workspace. */
bool files_belong_to(const struct configuration *configuration, const json_t *workspace);

/* What a run's plan has uploaded, as a list of {"form", "entry"}, oldest first. */
enum status files_of_run(const struct book *book, const json_t *run, json_t **files,
                         struct error *err);

/* The entry of a file that a finished plan has left, or 0. */
int64_t files_entry(const json_t *run, const char *form);

/* Where an upload goes once it is whole. */
struct upload_target {
    struct runs *runs;
    struct name name;
    int64_t number;
    const char *form;    /* Static. NULL for a configuration. */
    const char *setting; /* That gives `max_bytes`. */
    int64_t max_bytes;
    enum status (*store)(const struct upload_target *target, struct body *body, struct error *err);
};

/* From the sink, ST_REFUSED: CAUSE_TOO_LARGE, or CAUSE_BUSY if the node holds too many uploads. */
void files_open_sink(const struct upload_target *target, struct body_sink *sink);
