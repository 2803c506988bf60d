/* A workspace's part in the rename of its state: its settings and variables go to the new name. */
#pragma once

#include "backend/ledger/recover/rename.h"
#include "backend/workspaces/workspaces.h"

/* ST_REFUSED: CAUSE_STATE_EXISTS, if `to` is a workspace; CAUSE_BAD_NAME, if `from` has settings
 * and `to` cannot be a workspace. ST_DAMAGED: the settings or the variables are in doubt. */
enum status workspaces_check_rename(struct workspaces *workspaces, const struct name *from,
                                    const struct name *to, struct error *err);

/* The finisher for KIND_RENAME. `self` is the workspaces. */
intent_finisher workspaces_finish_rename;
