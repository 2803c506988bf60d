/* A workspace as the clients read it. */
#pragma once

#include "backend/api/exchange.h"
#include "backend/cloud/workspaces/workspaces.h"

/* The JSON:API resource, with the caller's permissions. It does not say whether it is locked. */
json_t *workspace_resource(const struct exchange *exchange, const struct workspace *workspace);

/* Answers with it. A remote one also says whether it is locked, which a waiting client shows. */
enum status workspace_reply(struct exchange *exchange, unsigned status,
                            const struct workspace *workspace, struct error *err);

/* A project is only a name that workspaces carry, so its id holds that name. */
json_t *project_resource(const char *project);

/* ST_INVALID: it is no project's id. */
enum status project_of_id(const char *id, struct buf *project, struct error *err);
