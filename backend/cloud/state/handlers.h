/* The handlers of a workspace's lock and state, by the file that holds them. */
#pragma once

#include "backend/api/routes.h"

/* locks.c. Who asks, with the client session that the workspace's id names. */
struct actor cloud_state_actor(const struct exchange *exchange);

/* locks.c */
handler cloud_lock, cloud_unlock, cloud_force_unlock;

/* reads.c */
handler cloud_state_current, cloud_state_download, cloud_state_outputs;
/* Answers with a version, and asks the client for snapshots while it applies. */
struct entry;
enum status cloud_state_reply(struct exchange *exchange, unsigned status,
                              const struct entry *version);

/* upload.c */
handler cloud_state_open_upload, cloud_state_write;
