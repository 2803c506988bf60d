/* Which of the settings that a migration offers are taken. A row's `imported` remembers which came
 * from its source and which have been changed here since, so that a rerun undoes nothing. */
#pragma once

#include "backend/workspaces/internal.h"

/* Fills `edit` with what brings `request->edit` in, and sets the lists of the request's report but
 * for `changed`. Replaces `imported`, which is a copy of the row's, or NULL. */
enum status import_settings(struct workspaces *workspaces, const struct workspace *workspace,
                            const struct workspace_request *request, json_t **imported,
                            json_t *edit, struct error *err);

/* Marks these settings as changed here, in a row's `imported`. */
void import_mark_changes(json_t *imported, const json_t *changed);
