/* What the registry's own files share. */
#pragma once

#include "backend/workspaces/former.h"
#include "backend/workspaces/registry.h"
#include "backend/workspaces/workspaces.h"

struct workspaces {
    struct workspaces_options options;
    struct registry *registry;
    struct former_values *former_values;
};

/* No workspace has this name. The `settled_at` of its row is the newest damaged entry that an admin
 * has accepted. */
#define ALL_WORKSPACES ""

/* As registry_read, but damage that has been accepted does not count. */
enum status workspaces_read(struct workspaces *workspaces, const char *name, bool is_prefix,
                            struct registry_view *view, struct error *err);

/* From its row in the view, if it has one. */
void workspace_init(struct workspace *workspace, const struct workspaces *workspaces,
                    const struct registry_view *view, const struct name *name);

/* Like ledger_head, but a name without versions leaves `head` zeroed. */
enum status workspaces_state_head(struct workspaces *workspaces, const struct name *name,
                                  struct entry *head, struct error *err);

struct workspace_record workspace_record_start(enum kind kind,
                                               const struct workspace_request *request);

/* Whether variables can be sensitive, which needs encryption. */
bool workspaces_take_sensitive(const struct workspaces *workspaces);
