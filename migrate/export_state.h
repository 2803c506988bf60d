/* One state's part of an export. */
#pragma once

#include "migrate/export.h"

#define EXPORT_SCRATCH ".tmp"

struct export_outcome {
    struct strings problems;
    struct strings notes; /* Content that was removed on purpose. */
    int64_t files;        /* The .tfstate files that were written. */
    bool exported;
};

/* `state` is its row of /v1/states. Fails only if the server cannot be reached. */
enum status export_state(const struct export_plan *plan, const json_t *state,
                         struct export_outcome *outcome, struct error *err);

/* Makes a folder in an export, unless it exists. Refuses a link, which could lead out. */
enum status export_make_folder(const char *path, struct error *err);

/* Replaces a JSON file in the export at `root`. */
enum status export_write_document(const char *root, const char *path, const json_t *document,
                                  struct error *err);
