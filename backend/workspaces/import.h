/* Which of the settings that a migration offers are taken. A row's `imported` remembers which came
 * from its source and which have been changed here since, so that a rerun undoes nothing. */
#pragma once

#include "backend/workspaces/internal.h"

/* Gives the edit that brings `request->edit` in, and the report of workspaces_change without
 * `created` and `changed`. Replaces `imported`, which is a copy of the row's, or NULL. */
enum status import_settings(struct workspaces *workspaces, const struct workspace *workspace,
                            const struct workspace_request *request, json_t **imported,
                            json_t **edit, json_t **report, struct error *err);

/* Marks these settings as changed here, in a row's `imported`. */
void import_mark_changes(json_t *imported, const json_t *changed);
