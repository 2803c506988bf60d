/* A workspace as the clients read it. */
#pragma once

#include "backend/api/exchange.h"
#include "backend/workspaces/workspaces.h"

/* The JSON:API resource, with the caller's permissions. It does not say whether it is locked. */
json_t *workspace_resource(const struct exchange *exchange, const struct workspace *workspace);

/* The same, but a remote one does say so, and names its current run: a waiting client shows both.
 */
enum status workspace_describe(const struct exchange *exchange, const struct workspace *workspace,
                               json_t **resource, struct error *err);

/* Answers with the described workspace. For a client's command, its id starts a client session. */
enum status workspace_reply(struct exchange *exchange, unsigned status,
                            const struct workspace *workspace, struct error *err);

/* A project is only a name that workspaces carry, so its id holds that name. */
json_t *project_resource(const char *project);

/* ST_INVALID: it is no project's id. */
enum status project_of_id(const char *id, struct buf *project, struct error *err);
