/* Which of the settings that a migration offers are taken. A row's `imported` remembers which came
 * from its source and which have been changed here since, so that a rerun undoes nothing. */
#pragma once

#include "backend/workspaces/internal.h"

/* Gives the edit that brings `request->edit` in, and the report of workspaces_import without
 * `created` and `changed`. Updates `imported` in `row`, which is a copy of the workspace's. */
enum status import_settings(struct workspaces *workspaces, const struct workspace *workspace,
                            const struct workspace_request *request, json_t *row, json_t **edit,
                            json_t **report, struct error *err);

/* Notes in the row that these settings were changed here. */
void import_note_changes(json_t *row, const json_t *changed);
