/* The files of an export. docs/reference/migration-sources.md gives the layout. */
#pragma once

#include "backend/ledger/name.h"
#include "base/digest.h"
#include "base/doc.h"

#define EXPORT_MANIFEST "tfledger-export.json"
#define EXPORT_SCRATCH ".tmp"
#define EXPORT_STATES "states"
#define EXPORT_WORKSPACES "workspaces"
#define EXPORT_RUNS "runs"
#define EXPORT_RECORDS "records.json"
#define EXPORT_CURRENT "current.tfstate"

enum {
    EXPORT_FORMAT = 1
};

/* ST_ABSENT: `root` has none. ST_FAILED: it is damaged, or a later release's. */
enum status export_read_manifest(const char *root, json_t **manifest, struct error *err);

/* Paths, to free: a state's folder, and the file of a row of its list "versions" or "refusals". */
char *export_state_folder(const char *root, const struct name *name);
char *export_row_path(const char *folder, const char *list, int64_t number);

/* A version's number, or a refusal's id. */
int64_t export_row_number(const json_t *row);

/* NULL unless they are the records of `name`, with each list's numbers rising. */
json_t *export_records_parse(struct span text, const struct name *name);
/* ST_ABSENT: the folder has none. ST_FAILED: they are not this state's. */
enum status export_read_records(const char *folder, const struct name *name, json_t **records,
                                struct error *err);

/* Whether the last run finished, and without problems. */
bool export_is_whole(const json_t *manifest);

/* Makes a folder in an export, unless it exists. Refuses a link, which could lead out. */
enum status export_make_folder(const char *path, struct error *err);

/* Replaces a JSON file in the export at `root`. */
enum status export_write_document(const char *root, const char *path, const json_t *document,
                                  struct error *err);
