/* A state's upload. It comes inside one request, so it is judged and committed in one step. */
#pragma once

#include "backend/api/exchange.h"

handler cloud_state_open_upload, cloud_state_write;

/* Answers with a version, and asks the client for snapshots while it applies. */
enum status cloud_state_reply(struct exchange *exchange, unsigned status,
                              const struct entry *version);
