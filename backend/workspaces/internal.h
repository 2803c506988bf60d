/* What the registry's own files share. */
#pragma once

#include "backend/workspaces/registry.h"
#include "backend/workspaces/workspaces.h"

struct workspaces {
    struct workspaces_options options;
    struct registry *registry;
};

/* From its row in the view, if it has one. */
void workspace_init(struct workspace *workspace, const struct workspaces *workspaces,
                    const struct registry_view *view, const struct name *name);

/* Like ledger_head, but a name without versions leaves `head` zeroed. */
enum status workspaces_state_head(struct workspaces *workspaces, const struct name *name,
                                  struct entry *head, struct error *err);

json_t *workspace_record_new(enum kind kind, const struct workspace_request *request);
